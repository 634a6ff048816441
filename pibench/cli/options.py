"""Options and output that commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pibench.study import Study


def _open_study(_context: click.Context, _option: click.Parameter, root: Path) -> "Study":
    from pibench.study import Study

    return Study(root)


study_option = click.option(
    "--study",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    callback=_open_study,
    help="The study's folder. Default: the current one.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def show(result: object, text: str, as_json: bool) -> None:
    from pibench import storage

    click.echo(json.dumps(storage.plain(result), indent=2) if as_json else text)
