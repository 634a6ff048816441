"""Embeddings, local or served, each made once and journalled."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pibench import digests, journal, progress, storage
from pibench.backends import services
from pibench.backends.services.calls import Fault, Service, reading_a_reply
from pibench.backends.services.dispatch import Dispatcher
from pibench.engine.jobs import Tuning
from pibench.stages.rag.vectors import Vector, vector_of
from pibench.study import model_files
from pibench.study.protocol import Arm

# The most that Alibaba's endpoint takes.
TEXTS_A_REQUEST = 10


def embedded(arm: Arm, texts: Iterable[str], folder: Path, tuning: Tuning) -> list[Vector]:
    """A vector for each distinct text, in order. Hold the folder's lock."""
    wanted = {digests.of_value(text): text for text in texts}
    if arm.served:
        service = services.connect(arm.backend, arm.model, tuning.timeout)
        model = digests.of_value(
            [arm.model, service.reported(), storage.plain(services.numerics_of(arm.backend))]
        )
    else:
        place, files = model_files.embedding_model(arm.model, arm.revision)
        model = digests.of_value([files, version("transformers"), version("torch")])
    kept = journal.Journal(folder / "embeddings.jsonl", Vector)
    known = {one.text: one for one in kept.read() if one.model == model}
    if todo := [text for digest, text in wanted.items() if digest not in known]:
        with progress.bar(len(todo), arm.name) as bar:
            for batch in _served(service, todo, tuning) if arm.served else _local(place, todo):
                made = [vector_of(model, *pair) for pair in batch]
                kept.append(*made)
                known |= {one.text: one for one in made}
                bar.update(len(made))
    return [known[digest] for digest in wanted]


_Batch = list[tuple[str, Any]]


def _local(folder: Path, texts: Sequence[str]) -> Iterator[_Batch]:
    from pibench.backends.embeddings import LocalEmbedder

    return ([pair] for pair in LocalEmbedder(folder)(texts))


def _served(service: Service, texts: Sequence[str], tuning: Tuning) -> Iterator[_Batch]:
    def call(batch: Sequence[str], _: int) -> _Batch:
        with reading_a_reply():
            vectors = np.array(service.embed(batch), np.float32)
        if (
            vectors.ndim != 2
            or len(vectors) != len(batch)
            or not (vectors.size and np.isfinite(vectors).all())
        ):
            raise Fault(None, f"expected {len(batch)} vectors of numbers")
        return list(zip(batch, vectors, strict=True))

    dispatcher = Dispatcher(service, call, tuning.concurrency)
    for start in range(0, len(texts), TEXTS_A_REQUEST):
        dispatcher.submit(texts[start : start + TEXTS_A_REQUEST])
    return dispatcher.results()
