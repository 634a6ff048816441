"""`pibench diagrams`. Its flags are spelled as those of the testvista script."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pibench.cli.options import (
    device_option,
    json_option,
    redact_option,
    service_options,
    show,
    tuning_options,
)

if TYPE_CHECKING:
    from pibench.engine.jobs import Tuning

_BACKENDS = ("huggingface", "vllm", "ollama", "mlx", "openai", "claude", "gemini")
_TOOLS = ("plantuml", "powerpoint", "paperpen", "whiteboard", "text", "none")
_LANGUAGES = click.Choice(["ja", "en", "ko"])


class _SeveralValues(click.Command):
    """Reads `--trials 0 1` as `--trials 0 --trials 1`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {name for option in self.params if option.multiple for name in option.opts}
        spelled: list[str] = []
        flag = ""
        for argument in args:
            if argument.startswith("-"):
                flag = argument.partition("=")[0]
            elif flag in lists and spelled[-1] != flag:
                spelled.append(flag)
            spelled.append(argument)
        return super().parse_args(ctx, spelled)


def _option(name: str, **settings: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """With underscores or with hyphens."""
    return click.option(f"--{name}", f"--{name.replace('_', '-')}", name, **settings)


@click.command(cls=_SeveralValues)
@click.option("--backend", type=click.Choice(_BACKENDS), help="[default: told from the model's name]")
@_option("model_path", help="A name on the hub or a server, or a folder.  [default: SmolVLM-256M-Instruct]")
@click.option(
    "--tool",
    "tools",
    type=click.Choice(_TOOLS),
    multiple=True,
    default=["plantuml"],
    show_default=True,
    help="One or more.",
)
@click.option("--lang", type=_LANGUAGES, default="ja", show_default=True, help="Of the questions.")
@_option("image_lang", type=_LANGUAGES, help="Of the diagrams.  [default: --lang]")
@click.option(
    "--trials", type=click.IntRange(0, 4), multiple=True, default=range(5), help="[default: 0 1 2 3 4]"
)
@_option(
    "data_dir",
    type=click.Path(exists=True, path_type=Path),
    help="A folder or a ZIP archive.  [default: data, or else the shipped sample]",
)
@click.option("--password", envvar="PIBENCH_ZIP_PASSWORD", show_envvar=True, help="Of the archive.")
@redact_option("with --password")
@_option("output_dir", type=click.Path(file_okay=False, path_type=Path), default=".", show_default=True)
@_option(
    "max_pixels",
    type=click.IntRange(0),
    default=2048,
    show_default=True,
    help="The longest side. 0 keeps the size.",
)
@_option("max_tokens", type=click.IntRange(1), default=1024, show_default=True)
@click.option("--folders", multiple=True, help="Only these diagrams: one or more names or globs.")
@click.option("--only", default="", help="Only questions with this text in their id or a tag.")
@_option("one_shot", is_flag=True, help="Add an example of the JSON answer.")
@click.option("--remarks", default="", help="For the CSV's last column.")
@device_option("cpu")
@service_options
@tuning_options
@json_option
def diagrams(tuning: "Tuning", as_json: bool, **asked: Any) -> None:
    """Ask a model multiple-choice questions about diagrams. Repeat it to resume, or to add to the results."""
    from pibench import progress
    from pibench.stages import diagrams as stage

    settings = stage.Settings(**{name: asked.pop(name) for name in ("max_pixels", "max_tokens", "one_shot")})
    given = {name: value for name, value in asked.items() if value is not None}
    result = stage.diagrams(stage.Order(settings=settings, **given), tuning)
    for warning in result.warnings:
        progress.notice(f"Warning: {warning}")
    lines = [
        *(
            f"{result.model}, {one.tool}: "
            f"{one.correct} of {one.trials} correct ({one.correct / one.trials:.1%}), "
            f"{one.unparsed} with no option"
            for one in result.accuracies
        ),
        f"Answers: {result.fresh} fresh, {result.reused} reused. Missing variants: {result.missing}.",
        f"CSV: {result.csv}",
        f"Seal{' of the redacted report' * result.redacted}: {result.seal}",
        str(result.report),
    ]
    show(result, "\n".join(lines), as_json)


COMMANDS = (diagrams,)
