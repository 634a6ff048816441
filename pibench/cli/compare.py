"""`pibench compare`."""

from pathlib import Path
from typing import Any

import click

from pibench.cli.options import json_option, show


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--baseline", required=True, metavar="ARM", help="An arm's name, or the path of its log.")
@click.option("--candidate", required=True, metavar="ARM", help="The arm that may be better.")
@click.option("--task", "tasks", multiple=True, help="A task, or a pattern. Several are pooled.")
@click.option("--filter", help="lm-eval's filter, where there are several.")
@click.option("--metric", help="The metric, or Inspect's scorer, where there are several.")
@click.option("--epoch", metavar="N|mean", help="One epoch, or each item's mean over all of them.")
@click.option("--cluster", metavar="FIELD", help="The column or field that groups related items, or `task`.")
@click.option("--drop-unpaired", is_flag=True, help="Leave out, and list, the items that cannot be paired.")
@click.option("--lower-is-better", is_flag=True, help="For values such as errors or seconds.")
@click.option("--unbounded", is_flag=True, help="The values are no scores, even if all lie from 0 to 1.")
@click.option(
    "--weighting",
    type=click.Choice(["item", "cluster"]),
    default="item",
    show_default=True,
    help="What counts equally in a mean.",
)
@click.option(
    "--confidence", type=click.FloatRange(0.5, 0.999), default=0.95, show_default=True, help="Of intervals."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The bootstrap's.  [default: 0]")
@click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Write the forest plot to this .svg file."
)
@json_option
def compare(files: tuple[Path, ...], as_json: bool, **asked: Any) -> None:
    """Compare two arms from results made elsewhere.

    A FILE is a table with the columns item, arm, value and optionally cluster; an lm-eval sample file;
    an Inspect log (.eval or .json); or a folder of logs.
    """
    from pibench.stages import compare as stage
    from pibench.stats import Method

    method = Method(**{name: asked.pop(name) for name in ("seed", "confidence", "weighting", "unbounded")})
    compared = stage.compare(*files, method=method, **asked)
    show(compared, compared.describe(), as_json)


COMMANDS = (compare,)
