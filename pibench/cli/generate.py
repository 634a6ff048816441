"""`pibench generate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pibench.cli.options import device_option, engine_option, tuning_options
from pibench.errors import BadInput

if TYPE_CHECKING:
    from pibench.engine.jobs import Tuning


@click.command()
@click.argument("prompts", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", required=True, help="A folder, or a name on the hub.")
@click.option("--revision", help="The model's commit, tag or branch on the hub.")
@click.option("--adapter", help="A LoRA adapter: a folder, or a name on the hub.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The JSON Lines to write."
)
@engine_option("invariant where it applies, on a CPU")
@device_option("cpu")
@click.option("--max-new-tokens", type=click.IntRange(1), default=256, show_default=True)
@click.option(
    "--temperature", type=click.FloatRange(0, 100), default=0.0, help="Sample.  [default: 0, greedy]"
)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="With the prompt, it decides what is sampled."
)
@click.option("--trace", is_flag=True, help="Add a digest of all the logits behind each answer.")
@tuning_options
def generate(
    prompts: Path, out: Path, max_new_tokens: int, tuning: "Tuning", trace: bool, **asked: Any
) -> None:
    """Answer a file of {"id", "messages"} lines. Repeat it to resume."""
    import attrs

    from pibench.records import Request, Sampling
    from pibench.stages import generate as stage
    from pibench.study.protocol import Arm

    if out.exists() and out.samefile(prompts):
        raise BadInput(f"--out names the prompts file, {prompts}. Name another file.")
    lines, tuning = stage.read_prompts(prompts), attrs.evolve(tuning, trace=trace)
    arm = Arm(name=asked["model"], model=asked["model"], revision=asked["revision"], adapter=asked["adapter"])
    sampling = Sampling(asked["temperature"], asked["seed"]) if asked["temperature"] else None
    device = asked["device"] or "cpu"
    located = stage.locate_arm(arm, asked["engine"], device, tuning)
    requests = [Request(located.setup, line.messages, max_new_tokens, sampling) for line in lines]
    stage.generate(list(zip(lines, requests, strict=True)), located, device, tuning, out)
    click.echo(out)


COMMANDS = (generate,)
