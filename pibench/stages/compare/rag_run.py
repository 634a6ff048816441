"""The folder of a `pibench rag` run. Its rows are clustered by document."""

from pathlib import Path

from pibench import digests
from pibench.stages.compare.result import Log, Result, cluster_in


def is_run(folder: Path) -> bool:
    return (folder / "evidence/rag.json").is_file()


def read(folder: Path, name: str | None, cluster: str | None) -> Log:
    from pibench.stages.rag.evidence import Evidence

    scores = Evidence.read(folder).scores()
    facts = scores.facts
    results = [
        Result(
            arm=name or facts.scenario_name,
            item=sample.id,
            value=cell.failure if cell.value is None else cell.value,
            where=f"{folder}, {sample.id}",
            tool="pibench rag",
            metric=metric,
            cluster=cluster_in(sample.cells, cluster) if cluster else sample.document or f"row {sample.id}",
            question=digests.of_value([sample.question, sample.ground_truth]),
        )
        for sample in scores.samples
        for metric in facts.metrics
        for cell in [scores.cell(sample, metric)]
    ]
    return Log(
        results,
        [f"{folder} was judged by {' and '.join(filter(None, [facts.judge_model, facts.embedding_model]))}."],
    )
