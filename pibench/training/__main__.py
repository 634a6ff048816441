"""The trainer's command line. It is no `pibench` command, since most studies bring their own adapters."""

import click

from pibench import cli
from pibench.cli.options import study_option
from pibench.study import Study


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@study_option
@click.option("--arm", "arms", multiple=True, help="Train only this arm; repeatable. Default: all of them.")
def command(study: Study, arms: tuple[str, ...]) -> None:
    """Train the study's adapters as training.json says, replacing those that are there."""
    from pibench.training.train import train

    for folder in train(study, arms):
        click.echo(folder)
    click.echo("Run `pibench bind` to put the new adapters under test.", err=True)


def main(arguments: list[str] | None = None) -> None:
    cli.main(arguments, command, "python -m pibench.training")


if __name__ == "__main__":
    main()
