"""The files that follow from a run's evidence. `rag` writes them, and `check` compares them."""

from collections.abc import Iterator
from pathlib import Path

from pibench import pages, storage, tables
from pibench.stages.rag.evidence import Scores
from pibench.stages.rag.metrics import METRICS
from pibench.stages.rag.samples import LABELS, Sample
from pibench.stages.report import formats
from pibench.stages.report.document import Prose, Section, Table, styled
from pibench.wording import counted, shown


def derive(scores: Scores) -> Iterator[tuple[str, bytes]]:
    facts, invalid = scores.facts, [one for one in scores.samples if one.error]
    yield "scores.csv", _scores(scores)
    columns = [name for name in scores.samples[0].cells if name not in ("sample_id", "error")]
    rows = ([one.id, one.error, *(one.cells.get(name) for name in columns)] for one in invalid)
    yield "invalid.csv", tables.table_bytes(".csv", ["sample_id", "error", *columns], rows)
    counts = {"valid_samples": len(scores.samples) - len(invalid), "invalid_samples": len(invalid)}
    stated = {
        name: value
        for name, value in storage.plain(facts).items()
        if name not in ("metrics", "rejected", "judge")
    }
    yield (
        "metadata.json",
        storage.json_bytes(stated | counts | {"rejected_samples": facts.rejected, "metrics": scores.means()}),
    )
    notes, table = _notes(scores, len(invalid)), means_table(scores)
    yield (
        "summary.md",
        formats.markdown(facts.scenario_name, "", [Section("", "Scores", [table, *map(Prose, notes)])]),
    )
    context = {"means": table, "notes": notes, "scores": scores, "metrics": METRICS, "shown": shown}
    yield "index.html", pages.render(Path(__file__).parent / "page", facts.scenario_name, {}, **context)


def means_table(scores: Scores) -> Table:
    columns = (
        styled("text", "Metric")
        | styled("number", "Mean of scored")
        | styled("count", "Scored", "Failed", "Total")
    )
    rows = [[one.metric, one.mean, one.scored, one.failed, one.total, one.bounds] for one in scores.means()]
    return Table("means", "Means", columns | styled("interval", "Bounds over all rows"), rows)


def _notes(scores: Scores, invalid: int) -> list[str]:
    facts = scores.facts
    models = {"Judge": facts.judge_model, "Embeddings": facts.embedding_model}
    return [
        "A row fails when it is invalid or its judgement is. "
        "The bounds give every failed row the worst score (0, or −1 for a cosine) and the best, "
        "so they are no confidence interval.",
        f"{counted(len(scores.samples), 'row')} of {facts.dataset}, {facts.mode}: {invalid:,} invalid. "
        f"Rejected in review, and left out: {facts.rejected:,}.",
        " ".join(f"{role}: {name}." for role, name in models.items() if name)
        + " The verdicts are model-labelled, and no better than the judge.",
    ]


def _scores(scores: Scores) -> bytes:
    """Lists and responses are Python literals, which is what readers of this file expect."""
    facts, first = scores.facts, scores.samples[0]
    ends = [
        *["raw_response"] * (facts.mode == "online"),
        *facts.metrics,
        "error",
        "judge_model",
        "embedding_model",
        "run_id",
    ]
    # A data set that is an earlier scores.csv has columns of these names.
    extras = [name for name in first.extras if name not in ends]

    def row(sample: Sample) -> list[tables.Cell]:
        cells = {name: scores.cell(sample, name) for name in facts.metrics}
        return [
            *(sample.id, sample.question, repr(list(sample.contexts)), sample.answer, sample.ground_truth),
            *(sample.cells.get(name) for name in (*LABELS, *extras)),
            *[None if sample.raw_response is None else repr(sample.raw_response)] * (facts.mode == "online"),
            *(cell.value for cell in cells.values()),
            "; ".join(f"{name}: {cell.failure}" for name, cell in cells.items() if cell.failure),
            *(facts.judge_model, facts.embedding_model, facts.run_id),
        ]

    columns = ["sample_id", "question", "contexts", "answer", "ground_truth", *LABELS, *extras, *ends]
    return tables.table_bytes(".csv", columns, (row(one) for one in scores.samples if not one.error))
