"""Time and memory of `analyse` on 100,000 items in 6 arms, beside scipy.stats.bootstrap.

Each case runs in a fresh process. Exits with 1 if one takes more than 5 seconds or 1 GB.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, frozen
from numpy.random import RandomState

from pibench import disk, storage
from pibench.banks import bank_bytes, read_banks
from pibench.stages.analysis import analyse
from pibench.stages.review.results import ItemReview, ReviewResults
from pibench.stages.score import Scored, Scores
from pibench.study import Study
from pibench.study.lock import Lock
from pibench.study.plan import Endpoint
from pibench.tasks.item import Item, Verdict

SHIPPED = Study(Path(__file__).resolve().parents[2])
ITEMS = 100_000
MAX_SECONDS = 5
MAX_MEGABYTES = 1000


@frozen
class Case:
    """With `one_task`, three endpoints each cover all the items. Otherwise the shipped plan is used."""

    one_task: bool
    clusters: int
    fractional: bool


CASES = [
    Case(one_task=False, clusters=1000, fractional=False),
    Case(one_task=False, clusters=ITEMS, fractional=True),
    Case(one_task=True, clusters=1000, fractional=False),
    Case(one_task=True, clusters=10_000, fractional=True),
    Case(one_task=True, clusters=ITEMS, fractional=False),
    Case(one_task=True, clusters=ITEMS, fractional=True),
]


@frozen
class Finished:
    """The part of an attempt that the analysis reads. No model is run, so there is no conversation."""

    arm: str
    task: str
    item: Item


def locked_study(folder: Path, case: Case) -> tuple[Study, dict[str, list[Item]]]:
    protocol, plan, models = SHIPPED.protocol, SHIPPED.plan, read_banks(SHIPPED)
    if case.one_task:
        models = {"generation": [item for item in models["generation"] if item.kind == "json"]}
        names = models["generation"][0].score_names
        endpoints = tuple(Endpoint(name=name, task="generation", score=name) for name in names)
        plan = evolve(plan, endpoints=endpoints, confirmatory=names[:2])
    arms = tuple(evolve(arm, tasks=None) for arm in protocol.arms)
    protocol = evolve(protocol, arms=arms, tasks={name: protocol.tasks[name] for name in models})
    banks = {
        task: [evolve(item, id=str(n)) for n, item in enumerate(islice(cycle(items), ITEMS // len(models)))]
        for task, items in models.items()
    }
    storage.write_json(folder / "protocol.json", protocol)
    storage.write_json(folder / "analysis_plan.json", plan)
    for task, items in banks.items():
        disk.write(folder / protocol.tasks[task].bank, bank_bytes(items))
    study = Study(folder)
    storage.write_json(study.lock_path, Lock(files=study.digests(), plan=plan))
    return study, banks


def random_results(study: Study, banks: dict[str, list[Item]], case: Case) -> tuple[Scores, ReviewResults]:
    random, attempts, reviews = RandomState(0), [], []
    for task, items in banks.items():
        clusters = [str(n) for n in cluster_numbers(len(items), case.clusters // len(banks), random)]
        for arm in study.protocol.arms:
            for item, cluster in zip(items, clusters, strict=True):
                luck = random.random_sample(len(item.score_names))
                values = (luck if case.fractional else luck.round()).tolist()
                verdict = Verdict("answered", dict(zip(item.score_names, values, strict=True)), "")
                attempt: Any = Finished(arm.name, task, item)
                attempts.append(Scored(attempt, cluster, verdict))
                if item.reviewed:
                    usable = values[0] > 0.5
                    reviews.append(
                        ItemReview(arm=arm.name, task=task, item=item.id, delivered=True, usable=usable)
                    )
    return Scores(attempts, 0), ReviewResults(state="unblinded", items=tuple(reviews), coverage=())


def cluster_numbers(items: int, clusters: int, random: RandomState) -> Any:
    """Every cluster gets one item, and the rest fall at random."""
    return np.append(np.arange(clusters), random.randint(clusters, size=items - clusters))


def measured(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the seconds, and the peak megabytes of the whole process, inputs included."""
    started = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def run_analysis(case: Case) -> tuple[int, float, float]:
    with tempfile.TemporaryDirectory() as folder:
        study, banks = locked_study(Path(folder), case)
        scores, review = random_results(study, banks, case)
        analysis, seconds, megabytes = measured(lambda: analyse(study, scores, review))
    return sum(contrast.result is not None for contrast in analysis.contrasts), seconds, megabytes


def run_scipy(clusters: int) -> tuple[int, float, float]:
    """One contrast, from clusters that are already summed, in batches that keep SciPy under 1 GB."""
    from scipy.stats import bootstrap

    random = RandomState(0)
    codes, differences = cluster_numbers(ITEMS, clusters, random), random.rand(ITEMS) - random.rand(ITEMS)
    data = (differences,) if clusters == ITEMS else (np.bincount(codes, differences), np.bincount(codes))

    def ratio(sums: Any, sizes: Any, axis: int) -> Any:
        return sums.sum(axis) / sizes.sum(axis)

    options: Any = {"n_resamples": 10_000, "batch": 100, "method": "percentile", "rng": 0}
    statistic: Any = np.mean if clusters == ITEMS else ratio
    _, seconds, megabytes = measured(lambda: bootstrap(data, statistic, paired=clusters < ITEMS, **options))
    return 1, seconds, megabytes


def main() -> int:
    print("| Program | Clusters | Scores | Contrasts | Seconds | Peak MB |\n|---|---|---|---|---|---|")
    missed = False
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for case in CASES:
            contrasts, seconds, megabytes = pool.apply(run_analysis, [case])
            missed |= seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES
            name = "`analyse`, " + ("one task" if case.one_task else "shipped plan")
            scores = "fractional" if case.fractional else "0 or 1"
            print(
                f"| {name} | {case.clusters:,} | {scores} | {contrasts} | {seconds:.2f} | {megabytes:.0f} |"
            )
        for clusters in (1000, ITEMS):
            contrasts, seconds, megabytes = pool.apply(run_scipy, [clusters])
            name = "`scipy.stats.bootstrap`"
            print(f"| {name} | {clusters:,} | fractional | {contrasts} | {seconds:.2f} | {megabytes:.0f} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
