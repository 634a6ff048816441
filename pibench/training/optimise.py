"""One pass of AdamW over a stage's examples."""

from collections.abc import Iterator, Sequence
from random import Random

import torch

from pibench.errors import BadInput
from pibench.training.examples import Example
from pibench.training.recipe import Stage

MAX_GRADIENT_NORM = 1.0


def batches(examples: Sequence[Example], stage: Stage, seed: int) -> list[list[Example]]:
    """Every example once, in a seeded order, dealt out evenly over the steps."""
    if len(examples) < stage.steps:
        raise BadInput(
            f"Stage {stage.name!r} has {stage.steps} steps but only {len(examples)} examples. "
            "Add items, or take fewer steps."
        )
    order = Random(seed).sample(examples, len(examples))
    return [order[step :: stage.steps] for step in range(stage.steps)]


def learning_rate(stage: Stage, step: int) -> float:
    """A straight rise to the peak, then a straight fall that would reach zero after the last step."""
    rise = (step + 1) / (stage.warmup_steps + 1)
    fall = (stage.steps - step) / (stage.steps - stage.warmup_steps)
    return stage.learning_rate * min(rise, fall)


def summed_loss(model: torch.nn.Module, example: Example) -> torch.Tensor:
    token_ids, targets = torch.tensor(example.token_ids), torch.tensor(example.targets)
    # The vocabulary projection is a large share of a small model's work, so prompts skip it.
    logits = model(input_ids=token_ids[None], logits_to_keep=targets - 1, use_cache=False).logits[0]
    return torch.nn.functional.cross_entropy(logits, token_ids[targets], reduction="sum")


def optimise(model: torch.nn.Module, steps: Sequence[Sequence[Example]], stage: Stage) -> Iterator[float]:
    """Yield each step's loss per answer token, as it was before the update. Nothing is padded."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, weight_decay=0.0)
    for step, batch in enumerate(steps):
        answer_tokens, step_loss = sum(len(example.targets) for example in batch), 0.0
        for example in batch:
            loss = summed_loss(model, example) / answer_tokens
            torch.autograd.backward(loss)
            step_loss += loss.item()
        if not torch.nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM).isfinite():
            raise BadInput(f"Stage {stage.name!r} diverged at step {step + 1}. Lower its learning_rate.")
        optimiser.param_groups[0]["lr"] = learning_rate(stage, step)
        optimiser.step()
        optimiser.zero_grad()
        yield step_loss
