"""The command line. Each command imports its stage when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys

import click

from pibench.cli import (
    bank,
    compare,
    diagrams,
    diff,
    export,
    generate,
    init,
    rag,
    replicate,
    report,
    review,
    run,
    study,
)
from pibench.errors import PibenchError

INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


# How the ragas-template project starts its two jobs.
_COMMANDS_AS_FLAGS = {"--dataset-build-config": ["bank", "build"], "--scenario": ["rag"]}


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flag, _, value = args[0].partition("=") if args else ("", "", "")
        if flag in _COMMANDS_AS_FLAGS:
            args = [*_COMMANDS_AS_FLAGS[flag], *filter(None, [value]), *args[1:]]
        return super().parse_args(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pibench")
def pibench() -> None:
    """Is my fine-tune better than its base? An answer that a stranger can check.

    Exit status: 0 success, 1 a check found a difference or a run is incomplete, 2 bad input.
    """


for module in (
    run,
    init,
    diff,
    study,
    generate,
    replicate,
    review,
    report,
    compare,
    export,
    diagrams,
    bank,
    rag,
):
    for command in module.COMMANDS:
        pibench.add_command(command)


def spare_the_collector() -> None:
    """Imports and records make millions of objects that last. Searching them for cycles costs seconds."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    spare_the_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name in Chinese must not crash an ASCII terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        pibench.main(arguments, prog_name="pibench", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Stopped. Repeat the command to go on.", err=True)
        sys.exit(INTERRUPTED)
    except (PibenchError, OSError) as error:
        click.echo(f"pibench: {error}", err=True)
        sys.exit(error.exit_status if isinstance(error, PibenchError) else 2)
