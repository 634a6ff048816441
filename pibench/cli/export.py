"""`pibench export`."""

from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("report", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Gets a folder named data."
)
@click.option("--organization", required=True, help="Who ran the evaluation.")
@click.option(
    "--relationship",
    type=click.Choice(["first_party", "third_party", "collaborative", "other"]),
    default="other",
    show_default=True,
    help="Theirs to the models.",
)
@click.option("--samples/--no-samples", default=True, help="With every question and answer.  [default: with]")
def export(report: Path, out: Path, **asked: Any) -> None:
    """Write a report in the format of Every Eval Ever: one record for each arm. Uploads nothing."""
    from pibench.stages import export as stage

    click.echo("\n".join(map(str, stage.export(report, out, **asked))))


COMMANDS = (export,)
