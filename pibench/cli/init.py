"""`pibench init`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--model",
    help="Your base: a folder, or NAME or NAME@REVISION on the hub.  [default: SmolLM2, 135M against 360M]",
)
@click.option("--adapter", "adapters", multiple=True, metavar="[ARM=]SOURCE", help="A LoRA adapter of it.")
@click.option("--checkpoint", "checkpoints", multiple=True, metavar="[ARM=]SOURCE", help="A whole fine-tune.")
def init(folder: Path, model: str | None, adapters: tuple[str, ...], checkpoints: tuple[str, ...]) -> None:
    """Write a small working study, with all that its reviewers need to run it."""
    from pibench.stages.init.starter import init

    folder = folder.expanduser()
    init(folder, model, adapters, checkpoints)
    click.echo(f"Wrote a study to {folder}. Its README.md says what to edit. To run it as it is:")
    steps = (f"cd {shlex.quote(str(folder.absolute()))}", "pibench bind", "pibench lock", "python3 run.py")
    click.echo("\n".join(f"  {step}" for step in steps))


COMMANDS = (init,)
