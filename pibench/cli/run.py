"""`pibench run`."""

import json
from pathlib import Path
from typing import Any

import click

from pibench.cli.options import device_option, engine_option, json_option, show, tuning_options


def _template_options(_context: click.Context, _option: click.Parameter, given: list[str]) -> dict[str, Any]:
    options = {}
    for text in given:
        name, _, value = text.partition("=")
        try:
            options[name] = json.loads(value)
            json.dumps(options[name], allow_nan=False)
        except (ValueError, RecursionError):
            raise click.BadParameter(
                f"expected NAME=JSON, like enable_thinking=false, found {text!r}"
            ) from None
    return options


@click.command()
@click.argument("questions", type=click.Path(path_type=Path))
@click.option("--model", required=True, help="The base: a folder, or NAME or NAME@REVISION on the hub.")
@click.option(
    "--adapter",
    "adapters",
    multiple=True,
    metavar="[ARM=]SOURCE",
    help="A LoRA adapter, named like the model, or a folder of checkpoint-* folders. Repeat it for several.",
)
@click.option(
    "--checkpoint", "checkpoints", multiple=True, metavar="[ARM=]SOURCE", help="Likewise, a whole fine-tune."
)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The study's folder.")
@click.option(
    "--score",
    metavar="KIND",
    help="exact, contains, numeric, choice, json, tool-calls, citation, evidence-card, or your own "
    "MODULE:FUNCTION.  [default: what the columns suggest, or else contains]",
)
@click.option("--tolerance", metavar="AMOUNT", help="For numeric: 0.5, or 2%.  [default: 0]")
@click.option("--match-case", is_flag=True, help="For exact and contains: tell Co from CO.")
@click.option("--cluster", metavar="COLUMN", help="Rows that are equal in this column are not independent.")
@click.option("--system", metavar="TEXT", help="A system message for every question.")
@click.option(
    "--template-option",
    "template_options",
    multiple=True,
    metavar="NAME=JSON",
    callback=_template_options,
    help="An option of the chat template, such as enable_thinking=false.",
)
@click.option("--max-new-tokens", type=click.IntRange(1), default=256, show_default=True)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="A trial on the first N rows.")
@click.option("--amend", metavar="REASON", help="Why the study changes after results were seen.")
@click.option("--dry-run", is_flag=True, help="Check the input, and count items, tokens and memory.")
@engine_option("invariant where it applies, on a CPU")
@device_option("cpu")
@tuning_options
@json_option
def run(questions: Path, dry_run: bool, device: Any, as_json: bool, **options: Any) -> None:
    """From a table with question and answer columns to a verdict and a report. Repeat it to resume."""
    from pibench.stages import run as stage

    result = (stage.dry_run if dry_run else stage.run)(questions, device=device or "cpu", **options)
    show(result, result.describe(), as_json)


COMMANDS = (run,)
