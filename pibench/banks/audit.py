"""The audit of the scorers: outputs whose right verdict is known, played through the real items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from attrs import frozen

import scoring
from pibench.banks.files import read_bank
from pibench.banks.synthetic import synthetic_items
from pibench.study import Study
from pibench.study.protocol import Task
from pibench.tasks.attempt import rehearse
from pibench.tasks.item import Item, Probe

SEED = 3696
MIN_CHECKS = 3696
# Every reference is checked. Errors are made from this many items of each kind in a bank.
MAX_PROBED_ITEMS = 200
MIN_SYNTHETIC_ROUNDS = 8
MAX_LISTED_FAILURES = 1000

SYNTHETIC = "synthetic"
_SYNTHETIC_TASK = Task(bank="data/synthetic", max_new_tokens=1024)


@frozen(kw_only=True)
class Failure:
    bank: str
    item: str
    probe: str
    outputs: tuple[str, ...]
    expected: dict[str, float]
    found: dict[str, float]
    reason: str

    def __str__(self) -> str:
        return f"{self.bank}: item {self.item!r}, {self.probe}: expected {self.expected}, found {self.found}"


@frozen(kw_only=True)
class PackageValidation:
    """A check is one output for one item. `by_kind` counts them by kind of item and then by probe."""

    format: int = 1
    scorer_version: int
    seed: int
    checks: int
    passed: int
    failed: int
    by_bank: dict[str, int]
    by_kind: dict[str, dict[str, int]]
    failures: tuple[Failure, ...]


class _Audit:
    def __init__(self) -> None:
        self.checks = 0
        self.by_bank: dict[str, int] = defaultdict(int)
        self.by_kind: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self.failures: list[Failure] = []

    def check(self, bank: str, item: Item, task: Task, with_errors: bool) -> None:
        probes = [Probe("reference", item.reference_outputs(), dict.fromkeys(item.score_names, 1.0))]
        if with_errors:
            probes += item.probes(task, Random(f"{SEED} {item.id!a}"))
        distinct: dict[tuple[str, ...], Probe] = {}
        for probe in probes:
            distinct.setdefault(probe.outputs, probe)
        for probe in distinct.values():
            self.checks += 1
            self.by_bank[bank] += 1
            self.by_kind[item.kind][probe.name] += 1
            self.failures += _failure(bank, item, task, probe)


def validate_scorers(study: Study) -> PackageValidation:
    """Items that are wrong as written say nothing about a scorer. They are left to `bank_problems`."""
    audit = _Audit()
    for bank, task in {task.bank: task for task in study.protocol.tasks.values()}.items():
        audited = (item for item in read_bank(study.root / bank) if item.audited)
        sound = {item.id: item for item in audited if not any(item.problems(task))}
        items = [sound[name] for name in sorted(sound)]
        probed = _sample_ids(items)
        for item in items:
            audit.check(bank, item, task, with_errors=item.id in probed)
    rounds, random = 0, Random(SEED)
    while rounds < MIN_SYNTHETIC_ROUNDS or audit.checks < MIN_CHECKS:
        rounds += 1
        for item in synthetic_items(f"{SYNTHETIC}-{rounds}", random, audit.by_kind.keys()):
            audit.check(SYNTHETIC, item, _SYNTHETIC_TASK, with_errors=True)
    return PackageValidation(
        scorer_version=scoring.VERSION,
        seed=SEED,
        checks=audit.checks,
        passed=audit.checks - len(audit.failures),
        failed=len(audit.failures),
        by_bank=dict(audit.by_bank),
        by_kind={kind: dict(sorted(counts.items())) for kind, counts in sorted(audit.by_kind.items())},
        failures=tuple(audit.failures[:MAX_LISTED_FAILURES]),
    )


def _sample_ids(items: Sequence[Item]) -> set[str]:
    by_kind = defaultdict(list)
    for item in items:
        by_kind[item.kind].append(item.id)
    samples = (Random(SEED).sample(ids, min(len(ids), MAX_PROBED_ITEMS)) for ids in by_kind.values())
    return {name for sample in samples for name in sample}


def _failure(bank: str, item: Item, task: Task, probe: Probe) -> Iterator[Failure]:
    try:
        verdict = item.score(rehearse(item, task, probe.outputs))
        found, reason = {name: verdict.scores[name] for name in probe.expected}, verdict.reason
    except Exception as error:  # A scorer that crashes has failed the check, whatever it raised.
        found, reason = {}, f"the scorer raised {error!r}"
    if found != probe.expected or not found:
        yield Failure(
            bank=bank,
            item=item.id,
            probe=probe.name,
            outputs=probe.outputs,
            expected={name: float(score) for name, score in probe.expected.items()},
            found=found,
            reason=reason,
        )
