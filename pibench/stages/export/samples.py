"""An arm's sample records: one for each item of each endpoint that a program scores."""

from collections.abc import Iterator, Sequence
from typing import Any

from pibench.stages.score import Scored
from pibench.study.plan import Endpoint
from pibench.tasks.attempt import Attempt
from pibench.tasks.single_turn import SingleTurnItem


def sample_records(attempts: Sequence[Scored], endpoints: Sequence[Endpoint]) -> Iterator[dict[str, Any]]:
    for scored in attempts:
        attempt, verdict = scored.attempt, scored.verdict
        common = _exchange(attempt) | _usage(attempt)
        for endpoint in endpoints:
            if endpoint.task == attempt.task and endpoint.covers(attempt.item.kind):
                score = verdict.scores[endpoint.score]
                yield {
                    "evaluation_name": endpoint.name,
                    "evaluation_result_id": endpoint.name,
                    "sample_id": attempt.item.id,
                    **common,
                    "evaluation": {
                        "score": score,
                        "is_correct": score == 1,
                        "num_turns": len(attempt.outputs) or None,
                    },
                    "metadata": {
                        "cluster": scored.cluster,
                        "outcome": verdict.outcome,
                        "reason": verdict.reason,
                    },
                }


def _exchange(attempt: Attempt) -> dict[str, Any]:
    exhibit, asks, outputs = attempt.item.exhibit(attempt.trail), attempt.trail.asks, attempt.outputs
    said: dict[str, Any]
    if isinstance(attempt.item, SingleTurnItem):
        said, turn, source = {"interaction_type": "single_turn", "output": {"raw": outputs}}, 0, "output.raw"
        question = "\n\n".join(message.content for message in asks[0].messages)
    else:
        # The last prompt holds the turns before it.
        turns = [(message.role, message.content) for ask in asks[-1:] for message in ask.messages]
        turns += [("assistant", output) for output in outputs[-1:]]
        messages = [{"turn_idx": at, "role": role, "content": text} for at, (role, text) in enumerate(turns)]
        said, turn, source = {"interaction_type": "agentic", "messages": messages}, len(turns) - 1, "messages"
        question = exhibit.question
    answer = {
        "turn_idx": turn,
        "source": source,
        "extracted_value": exhibit.answer,
        "extraction_method": f"pibench {attempt.item.kind}",
        "is_terminal": True,
    }
    return said | {
        "input": {"raw": question, "reference": [exhibit.reference]},
        "answer_attribution": [] if exhibit.answer is None else [answer],
    }


def _usage(attempt: Attempt) -> dict[str, Any]:
    """An imported output has none. Timings are left out, since the format cannot name their boundary."""
    if not attempt.records:
        return {}
    read = sum(record.prompt_tokens for record in attempt.records)
    written = sum(record.output_tokens for record in attempt.records)
    return {"token_usage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}}
