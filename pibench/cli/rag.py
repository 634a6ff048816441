"""`pibench rag`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pibench.cli.options import EXISTING_FILE, json_option, service_options, show, tuning_options

if TYPE_CHECKING:
    from pibench.engine.jobs import Tuning


@click.command()
@click.argument("path", metavar="SCENARIO.yaml", type=EXISTING_FILE, required=False)
@click.option("--scenario", type=EXISTING_FILE, help="The same as the argument.")
@service_options
@tuning_options
@json_option
def rag(path: Path | None, scenario: Path | None, tuning: "Tuning", as_json: bool) -> None:
    """Judge the answers of a retrieval-augmented application. No judge call is made twice."""
    if not (chosen := path or scenario) or (path and scenario):
        raise click.UsageError("Name one scenario file.")
    from pibench.stages.rag.steps import evaluate
    from pibench.wording import shown

    result = evaluate(chosen, tuning)
    lines = [
        f"{one.metric}: {shown(one.mean, 'number')} over {one.scored} of {one.total} rows"
        + f"; with the {one.failed} that failed, within {shown(one.bounds, 'interval')}" * bool(one.failed)
        for one in result.means
    ]
    lines += [
        f"Invalid rows: {result.invalid}. Rejected rows: {result.rejected}. New judge calls: "
        f"{result.judge_calls}.",
        f"Seal: {result.seal}",
        str(result.path),
    ]
    show(result, "\n".join(lines), as_json)


COMMANDS = (rag,)
