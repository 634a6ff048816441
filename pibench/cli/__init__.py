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
from pibench.collector import collecting_rarely
from pibench.errors import BadInput, PibenchError

# As a shell reports the signals SIGINT and SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141


# How the ragas-template project starts its two jobs.
_COMMANDS_AS_FLAGS = {"--dataset-build-config": ["bank", "build"], "--scenario": ["rag"]}


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flag, _, value = args[0].partition("=") if args else ("", "", "")
        if flag in _COMMANDS_AS_FLAGS:
            args = [*_COMMANDS_AS_FLAGS[flag], *filter(None, [value]), *args[1:]]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which here means that a check failed.
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            sys.exit(PIPE_CLOSED)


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


def main(arguments: list[str] | None = None, command: click.Command = pibench, name: str = "pibench") -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    atexit.register(gc.freeze)  # Or else Python would search all that was made for cycles before it exits.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name in Chinese must not crash an ASCII terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with collecting_rarely():
            command.main(arguments, prog_name=name, standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Stopped. Repeat the command to go on.", err=True)
        sys.exit(INTERRUPTED)
    except PibenchError as error:
        _fail(error)
    except OSError as error:
        _fail(BadInput(f"{error.filename}: {error.strerror}." if error.filename else str(error)))


def _fail(error: PibenchError) -> None:
    click.echo(f"pibench: {error}", err=True)
    sys.exit(error.exit_status)
