"""From a scenario to a sealed run."""

from collections.abc import Sequence
from pathlib import Path

import attrs
from attrs import frozen

from pibench import digests, folders, progress, storage, tables
from pibench.engine.jobs import Tuning
from pibench.errors import PibenchError
from pibench.stages import settings
from pibench.stages.named_model import Model, arm_named
from pibench.stages.rag import adapters, cited
from pibench.stages.rag.embedding import embedded
from pibench.stages.rag.evidence import Evidence, Facts, Judging, Mean
from pibench.stages.rag.outputs import derive
from pibench.stages.rag.samples import Sample, read_samples
from pibench.stages.rag.scenario import Scenario, read_scenario
from pibench.stages.rag.sealing import SNAPSHOT, manifest_of
from pibench.stages.report.manifest import MANIFEST
from pibench.study.events import now

JOURNAL = "journal"


@frozen(kw_only=True)
class Evaluated:
    """`judge_calls` counts those made now, and not those that the journal held."""

    means: list[Mean]
    invalid: int
    rejected: int
    judge_calls: int
    seal: str
    path: Path


def evaluate(path: Path, tuning: Tuning) -> Evaluated:
    settings.load_dotenv()
    scenario, folder = read_scenario(path), path.parent
    out, runtime = folder / scenario.output_dir, scenario.runtime
    tuning = attrs.evolve(
        tuning,
        concurrency=tuning.concurrency or runtime.metric_concurrency or runtime.batch_size,
        timeout=tuning.timeout
        or settings.seconds_in("RAGAS_METRIC_TIMEOUT_SECONDS", "OPENAI_TIMEOUT_SECONDS"),
    )
    rows = read_samples(folder / scenario.dataset, scenario)
    # Before the application is asked, so that a missing key wastes none of its answers.
    name = scenario.judge_model
    judge = Model(arm_named(name, folder), out / JOURNAL, tuning) if name else None
    with folders.exclusive(out / JOURNAL):
        evidence = _gathered(scenario, folder, *rows, judge, tuning)
    scores = evidence.scores()
    files = {**evidence.files(), SNAPSHOT: scenario.snapshot(), **dict(derive(scores))}
    manifest = manifest_of(scores, {name: digests.of_bytes(one) for name, one in files.items()})
    files[MANIFEST] = storage.json_bytes(manifest)
    folders.write_folder(out / evidence.facts.run_id, files)
    return Evaluated(
        means=scores.means(),
        invalid=sum(bool(one.error) for one in evidence.samples),
        rejected=evidence.facts.rejected,
        judge_calls=judge.fresh if judge else 0,
        seal=digests.of_bytes(files[MANIFEST]),
        path=(out / evidence.facts.run_id).resolve(),
    )


def _gathered(
    scenario: Scenario,
    folder: Path,
    samples: list[Sample],
    rejected: int,
    judge: Model | None,
    tuning: Tuning,
) -> Evidence:
    out, started, setup = folder / scenario.output_dir, now(), judge.setup if judge else None
    embedder = arm_named(scenario.embedding_model, folder) if scenario.embedding_model else None
    samples, run_id = _answered(scenario, folder, samples, tuning), folders.timestamp()
    try:
        judging = Judging(samples, scenario.metrics, setup)
        if judge:
            judge.finish(judging.exchanges)
        vectors = embedded(embedder, judging.texts_to_embed(), out / JOURNAL, tuning) if embedder else []
    except (PibenchError, KeyboardInterrupt):
        if scenario.app_adapter and scenario.app_adapter.callable not in cited.NAMES:
            _keep_answers(samples, out / f"{run_id}-unjudged.jsonl")
        raise
    names = ("scenario_name", "mode", "judge_model", "embedding_model", "dataset", "metrics")
    stated = {name: getattr(scenario, name) for name in names}
    facts = Facts(
        **stated, run_id=run_id, started_at=started, finished_at=now(), rejected=rejected, judge=setup
    )
    records = {record.request: record for exchange in judging.exchanges for record in exchange.records}
    return Evidence(facts, samples, list(records.values()), vectors)


def _answered(scenario: Scenario, folder: Path, samples: list[Sample], tuning: Tuning) -> list[Sample]:
    if (adapter := scenario.app_adapter) is None:
        return samples
    concurrency = scenario.runtime.app_concurrency or scenario.runtime.batch_size
    if adapter.type == "http" or adapter.callable not in cited.NAMES:
        return adapters.answer_all(adapter, folder, samples, concurrency)
    arguments, journal = adapters.static_arguments(adapter, folder), folder / scenario.output_dir / JOURNAL
    return cited.answer_all(
        arguments,
        scenario.judge_model,
        folder,
        samples,
        journal,
        attrs.evolve(tuning, concurrency=concurrency),
    )


def _keep_answers(samples: Sequence[Sample], path: Path) -> None:
    rows = [
        one.cells | {"sample_id": one.id, "answer": one.answer, "contexts": repr(list(one.contexts))}
        for one in samples
    ]
    tables.write_table(path, list(rows[0]), (list(row.values()) for row in rows))
    progress.notice(f"The application's answers are kept in {path}, which an offline scenario can judge.")
