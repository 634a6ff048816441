"""The built-in application: it answers from the chunks that a question cites, and retrieves nothing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

import scoring
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.records import Message
from pibench.stages.asking import why_no_answer
from pibench.stages.bank.chunks import Chunk, digests_by_document, read_chunks
from pibench.stages.named_model import Model, arm_named
from pibench.stages.rag.samples import Sample
from pibench.tables.lists import texts_in
from pibench.tasks.attempt import Unanswered
from pibench.tasks.item import Ask, Talk

NAMES = ("pibench.rag:cited_chunks", "apps.pdf_question_bank.adapter:run")
_ARGUMENTS = {"source_chunks_path", "model", "max_new_tokens"}
_MAX_NEW_TOKENS = 2048
_INSTRUCTION = (
    "Answer the question from the evidence alone, briefly and in the language of the question. "
    "If the evidence does not hold the answer, say so."
)


def answer_all(
    arguments: Mapping[str, Any],
    judge: str,
    folder: Path,
    samples: Sequence[Sample],
    journal: Path,
    tuning: Tuning,
) -> list[Sample]:
    if "source_chunks_path" not in arguments or arguments.keys() - _ARGUMENTS:
        raise BadInput(
            "The built-in adapter's static_kwargs are source_chunks_path, model and max_new_tokens. "
            f"Found {sorted(arguments)}."
        )
    if not (name := arguments.get("model") or os.getenv("RAGAS_JUDGE_MODEL") or judge):
        raise BadInput("The built-in adapter needs a model. Name one in its static_kwargs.")
    if type(limit := arguments.get("max_new_tokens", _MAX_NEW_TOKENS)) is not int or limit < 1:
        raise BadInput(f"max_new_tokens must be a whole number above 0. Found {limit!r}.")
    chunks, asked = read_chunks(arguments["source_chunks_path"]), [one for one in samples if not one.error]
    expected = digests_by_document(chunks.values())
    if problems := [f"{one.id}: {why}" for one in asked for why in _mismatches(one, chunks, expected)]:
        advice = "Use the chunks of the bank's own build, or correct or reject these rows:"
        raise BadInput(f"The bank does not fit {arguments['source_chunks_path']}. {advice}", problems)
    cited = {one.id: [chunks[chunk] for chunk in _ids(one)] for one in asked}
    model = Model(arm_named(str(name), folder), journal, tuning)
    exchanges = dict(zip(cited, model.talk([_ask(one, cited[one.id], limit) for one in asked]), strict=True))

    def answered(sample: Sample) -> Sample:
        exchange, contexts = exchanges[sample.id], tuple(chunk.text for chunk in cited[sample.id])
        raw = {
            "resolved_chunk_ids": list(_ids(sample)),
            "response": exchange.records[0].text if contexts else "",
        }
        done = sample.answered(exchange.result or "", contexts, raw)
        return attrs.evolve(done, error=exchange.failure or done.error)

    return [one if one.error else answered(one) for one in samples]


def _ids(sample: Sample) -> tuple[str, ...]:
    return texts_in(sample.cells.get("source_chunk_ids", ""))


def _mismatches(sample: Sample, chunks: Mapping[str, Chunk], expected: Mapping[str, str]) -> Iterator[str]:
    """Ids are only numbered, so another build has the same ones for other text."""
    if unknown := [name for name in _ids(sample) if name not in chunks]:
        yield f"there is no chunk {unknown[0]}"
        return
    cited, stated = [chunks[name] for name in _ids(sample)], sample.cells.get("chunks_sha256", "").strip()
    if cited and stated and stated != expected[cited[0].doc_id]:
        advice = "If its chunks still fit, empty its chunks_sha256"
        yield f"it was drafted from another build of {cited[0].doc_name}. {advice}"
    if (
        cited
        and (document := sample.cells.get("doc_name", "").strip())
        and all(one.doc_name != document for one in cited)
    ):
        yield f"it is about {document}, and its chunks are from {cited[0].doc_name}"


def _ask(sample: Sample, cited: Sequence[Chunk], limit: int) -> Talk[str]:
    if not cited:
        raise Unanswered("empty contexts")
    evidence = "\n\n".join(f"Evidence {number}:\n{chunk.text}" for number, chunk in enumerate(cited, 1))
    reply = yield Ask(
        (Message("system", _INSTRUCTION), Message("user", f"{evidence}\n\nQuestion: {sample.question}")),
        limit,
    )
    if reply.finish_reason != "stop":
        raise Unanswered(f"no answer: {why_no_answer(reply)}")
    try:
        return scoring.strip_markers(reply.text)
    except scoring.AnswerError:
        return ""
