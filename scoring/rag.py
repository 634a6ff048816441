"""The formulas of the RAG metrics, from a judge's verdicts and from embeddings. They are those of ragas."""

import math
from collections.abc import Sequence


def supported_share(verdicts: Sequence[bool]) -> float:
    """Faithfulness, over an answer's statements, and context recall, over a reference's."""
    return sum(verdicts) / len(verdicts)


def average_precision(useful: Sequence[bool]) -> float:
    """Context precision: the mean precision at the ranks of the useful contexts, or 0 if there is none."""
    ranks = [rank for rank, one in enumerate(useful, 1) if one]
    return math.fsum(found / rank for found, rank in enumerate(ranks, 1)) / len(ranks) if ranks else 0.0


def claims_f1(of_answer: Sequence[bool], of_reference: Sequence[bool]) -> float:
    """Factual correctness, to two decimals. Each side's claims were judged against the other side."""
    hits, missed = sum(of_answer), len(of_reference) - sum(of_reference)
    if not hits:
        return 0.0
    precision, recall = hits / len(of_answer), hits / (hits + missed)
    # Scaled first, as NumPy rounds.
    return round(100 * (2 * (precision * recall) / (precision + recall))) / 100


def cosine(one: Sequence[float], other: Sequence[float]) -> float | None:
    """None if either vector is zero."""
    squares = math.fsum(x * x for x in one) * math.fsum(x * x for x in other)
    product = math.fsum(x * y for x, y in zip(one, other, strict=True))
    return max(-1.0, min(1.0, product / math.sqrt(squares))) if squares else None


def relevancy(cosines: Sequence[float], noncommittal: Sequence[bool]) -> float:
    """How near the questions that an answer suggests are to the real one, or 0 if it commits to nothing."""
    return 0.0 if all(noncommittal) else math.fsum(cosines) / len(cosines)
