"""Jobs that exercise an engine, and the properties that every device's kernels must have."""

import random

import attrs
import torch

from pibench.engine.invariant.engine import InvariantEngine, kernels_for
from pibench.engine.jobs import Job, Tuning
from tests.support.models import stock_logprobs


def start(model, adapters=(), kernels=None, **tuning):
    tuning = Tuning(**{"trace": True, "threads": 1} | tuning)
    return InvariantEngine(model, adapters, 4096, kernels or kernels_for("cpu", tuning), tuning)


def run(engine, jobs):
    """Outputs by key."""
    for job in jobs:
        engine.submit(job)
    outputs = {}
    while len(outputs) < len(jobs):
        outputs |= {output.job.key: output for output in engine.step()}
    return outputs


def bits(outputs):
    return {key: (one.token_ids, one.logprobs, one.logits_sha256) for key, one in outputs.items()}


def branching_jobs(count, adapters=(None,), longest=420, seed=0):
    """Prompts that share prefixes of all lengths, past the page, window and step sizes. Some sample."""
    draw = random.Random(seed)
    stem = draw.choices(range(4, 260), k=longest)
    return [
        Job(
            key=str(number),
            prompt=stem[: draw.choice([0, 63, 64, 65, 128, draw.randrange(longest), longest])]
            + draw.choices(range(4, 260), k=draw.choice([1, 2, 17])),
            max_new_tokens=draw.randint(1, 12),
            adapter=adapters[number % len(adapters)],
            temperature=0.8 * (number % 4 == 3),
            seed=number,
        )
        for number in range(count)
    ]


def errors_against_float32(engine, model, adapter, length=200, applied=True):
    """Mean absolute errors of log-probabilities: the engine's, and stock BF16's."""
    tokens = random.Random(1).choices(range(4, 260), k=length)
    job = Job(
        key="",
        prompt=tokens[:3],
        forced=tokens[3:],
        max_new_tokens=length,
        adapter=adapter if applied else None,
    )
    ours = torch.tensor(run(engine, [job])[""].logprobs)
    exact, stock = (stock_logprobs(model, adapter, [job], dtype) for dtype in (torch.float32, torch.bfloat16))
    return (ours - exact).abs().mean().item(), (stock - exact).abs().mean().item()


def forced(output):
    return attrs.evolve(output.job, forced=output.token_ids)
