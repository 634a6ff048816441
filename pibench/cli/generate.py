"""`pibench generate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pibench.cli.options import EXISTING_FILE, device_option, engine_option, tuning_options

if TYPE_CHECKING:
    from pibench.engine.jobs import Tuning


@click.command()
@click.argument("prompts", type=EXISTING_FILE)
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
def generate(tuning: "Tuning", trace: bool, temperature: float, seed: int, device: Any, **asked: Any) -> None:
    """Answer a file of {"id", "messages"} lines. Repeat it to resume."""
    import attrs

    from pibench.records import Sampling
    from pibench.stages import generate as stage
    from pibench.study.protocol import Arm

    arm = Arm(name=asked["model"], **{name: asked.pop(name) for name in ("model", "revision", "adapter")})
    sampling = Sampling(temperature, seed) if temperature else None
    order = stage.Order(arm=arm, sampling=sampling, device=device or "cpu", **asked)
    stage.generate(order, attrs.evolve(tuning, trace=trace))
    click.echo(order.out)


COMMANDS = (generate,)
