"""Options and output that commands share."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pibench.study import Study

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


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
arm_option = click.option("--arm", "only", multiple=True, help="Only this arm. May be repeated.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def show(result: object, text: str, as_json: bool) -> None:
    from pibench import storage

    click.echo(json.dumps(storage.plain(result), indent=2) if as_json else text)


def tuning_options(command: Callable[..., None]) -> Callable[..., None]:
    """Options that change speed and never an output. Passed on as `tuning`."""

    @click.option("--batch-size", type=click.IntRange(1), help="Most requests in one step.  [default: 64]")
    @click.option("--threads", type=click.IntRange(1), help="CPU threads.  [default: one a core]")
    @click.option(
        "--cache-gib",
        type=click.FloatRange(0, min_open=True),
        help="Memory for keys and values.  [default: 1, or one full context if that is more]",
    )
    @functools.wraps(command)
    def with_tuning(**given: Any) -> None:
        from pibench.engine.jobs import Tuning

        names = ("batch_size", "threads", "cache_gib", "concurrency", "timeout")
        tuning = Tuning(**{name: given.pop(name, None) for name in names})
        command(tuning=tuning, **given)

    return with_tuning


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    """Goes above `tuning_options`, which passes these on too."""
    concurrency = click.option(
        "--concurrency", type=click.IntRange(1, 1000), help="Most requests to a server at once.  [default: 8]"
    )
    timeout = click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        help="Seconds to wait for a reply.  [default: 600]",
    )
    return concurrency(timeout(command))


def engine_option(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--engine", type=click.Choice(["invariant", "reference"]), help=f"[default: {default}]"
    )


def device_option(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--device", type=click.Choice(["cpu", "cuda"]), help=f"[default: {default}]")


run_scorer_option = click.option(
    "--run-scorer", is_flag=True, help="Run the study's own scoring function, if it has one. Read it first."
)


def redact_option(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--redact/--no-redact",
        default=None,
        help=f"Keep the questions, images and outputs out of the report.  [default: {default}]",
    )
