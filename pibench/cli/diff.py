"""`pibench diff`."""

from pathlib import Path
from typing import Literal

import click

from pibench.cli.options import json_option, show

MOST_ITEMS, MOST_CHARACTERS = 20, 400


@click.command()
@click.option(
    "--study",
    type=click.Path(path_type=Path),
    default=".",
    help="A study, or a report's folder or archive. Default: the current folder.",
)
@click.option("--baseline", metavar="ARM", help="[default: from the plan's first comparison]")
@click.option("--candidate", metavar="ARM", help="[default: from the plan's first comparison]")
@click.option("--endpoint", metavar="NAME", help="[default: the plan's first confirmatory one]")
@click.option("--only", type=click.Choice(["wins", "losses"]), help="Show one side.")
@click.option("--full", is_flag=True, help="Show every item, and shorten no text.")
@json_option
def diff(
    study: Path, only: Literal["wins", "losses"] | None, full: bool, as_json: bool, **named: str | None
) -> None:
    """Show the items that one arm wins or loses, with both answers and the scorer's reasons."""
    from pibench.stages.diff import diff

    found = diff(study, **named)
    show(found, found.describe(only) if full else found.describe(only, MOST_ITEMS, MOST_CHARACTERS), as_json)


COMMANDS = (diff,)
