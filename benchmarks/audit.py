"""`python -m benchmarks.audit`: how often `replicate --audit` fails honest records, and passes false ones.

The `reference` engine answers a sample of the shipped report's generation items. `invariant` audits those
records in groups, as they are and with each kind of fraud. The report's own records go the other way.
"""

import json
import random
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import click

from pibench.backends import LocatedArm
from pibench.backends.chat import Chat
from pibench.backends.local import LocalBackend
from pibench.engine.jobs import Tuning
from pibench.engine.loading import read_config
from pibench.records import Request
from pibench.stages.replicate import Rig, original
from pibench.stages.replicate.audit import Answer, ArmAudit, audit_arm
from pibench.stages.replicate.original import Original

GROUP = 4
FAINTNESS = 30

Results = defaultdict[str, list[ArmAudit]]


def claimed_by(arm: LocatedArm, answers: Sequence[Answer]) -> list[Answer]:
    return [attrs.evolve(one, request=attrs.evolve(one.request, setup=arm.setup)) for one in answers]


def audit_groups(backend: LocalBackend, arm: LocatedArm, answers: Sequence[Answer]) -> Iterator[ArmAudit]:
    for start in range(0, len(answers), GROUP):
        yield audit_arm(backend, arm, claimed_by(arm, answers[start : start + GROUP]))


def edited(backend: LocalBackend, arm: LocatedArm, answer: Answer, draw: random.Random) -> Answer:
    """One token becomes another digit. The forger then makes the text and every log-probability fit."""
    chat, tokens = Chat(arm.model, None, read_config(arm.model), {}), list(answer.record.token_ids)
    digits = [token for token in range(100) if chat.decode([token]).isdigit()]
    places = range(len(tokens) - 1)
    at = draw.choice([at for at in places if tokens[at] in digits] or places)
    tokens[at] = draw.choice([digit for digit in digits if digit != tokens[at]])
    [(_, rescored)] = backend.rescore([(answer.request, tokens)])
    return attrs.evolve(answer, record=rescored.record)


def faint_copy(arm: LocatedArm, folder: Path) -> LocatedArm:
    assert arm.adapter
    config = shutil.copytree(arm.adapter, folder / arm.name) / "adapter_config.json"
    options = json.loads(config.read_text())
    config.write_text(json.dumps(options | {"lora_alpha": options["lora_alpha"] / FAINTNESS}))
    return attrs.evolve(
        arm, name="faint", adapter=config.parent, setup=attrs.evolve(arm.setup, adapter="faint")
    )


def by_reference(backend: LocalBackend, requests: Sequence[Request]) -> list[Answer]:
    for request in requests:
        backend.submit(request)
    records = {record.request: record for record in backend.records()}
    return [Answer("", request, records[request.digest]) for request in requests]


def measure_family(
    report: Original, family: str, items: int, seed: int, tuning: Tuning, results: Results
) -> None:
    ours, stock = (
        [arm for arm in report.arms(Rig(engine=engine, tuning=tuning)) if arm.name.startswith(family)]
        for engine in ("invariant", "reference")
    )
    draw, attempts = random.Random(seed), [one for one in report.attempts(None) if one.task == "generation"]
    chosen = draw.sample(sorted({one.item.id for one in attempts}), items)
    made, generating, auditing = {}, 0.0, 0.0
    for arm in stock:
        backend, own = LocalBackend([arm], "cpu", tuning), [one for one in attempts if one.arm == arm.name]
        recorded = [Answer("", one.requests[0], one.records[0]) for one in own if one.item.id in chosen]
        started = time.process_time()
        made[arm.name] = by_reference(backend, [one.request for one in claimed_by(arm, recorded)])
        generating += time.process_time() - started
        results["honest: invariant, audited by reference"] += audit_groups(backend, arm, recorded[:GROUP])
    base, domain, final = ours
    with tempfile.TemporaryDirectory() as folder:
        faint = faint_copy(final, Path(folder))
        backend = LocalBackend([*ours, faint], "cpu", tuning)
    for arm in ours:
        started = time.process_time()
        results["honest: reference, audited by invariant"] += audit_groups(backend, arm, made[arm.name])
        auditing += time.process_time() - started
        for answer in claimed_by(arm, made[arm.name]):
            results["one token edited"].append(audit_arm(backend, arm, [edited(backend, arm, answer, draw)]))
    for arm, other in ((domain, final), (final, domain)):
        results["the base in place of the adapter"] += audit_groups(backend, arm, made[base.name])
        results["another adapter"] += audit_groups(backend, arm, made[other.name])
    results[f"the base in place of an adapter at 1/{FAINTNESS} strength"] += audit_groups(
        backend, faint, made[base.name]
    )
    print(
        f"{family}: {generating:.0f} CPU-seconds to generate with reference, {auditing:.0f} to audit",
        flush=True,
    )


@click.command()
@click.option("--report", "path", type=click.Path(exists=True, path_type=Path), default="reports/reference")
@click.option(
    "--items", type=(str, int), multiple=True, default=[("135m", 12), ("360m", 4)], show_default=True
)
@click.option("--seed", default=0, show_default=True)
def main(path: Path, items: list[tuple[str, int]], seed: int) -> None:
    results: Results = defaultdict(list)
    with original(path) as report:
        for family, count in items:
            measure_family(report, family, count, seed, Tuning(threads=1), results)
    print(
        "\n| Records | Audits | Failed | Mean error | Largest error | Behind the top choice |\n"
        + "|---" * 6
        + "|"
    )
    for case, audits in results.items():
        figures = (
            [getattr(one, name) for one in audits] for name in ("mean_error", "largest_error", "largest_gap")
        )
        ranges = " | ".join(f"{min(values):.3f} to {max(values):.3f}" for values in figures)
        print(f"| {case} | {len(audits)} | {sum(bool(one.problems) for one in audits)} | {ranges} |")


if __name__ == "__main__":
    main()
