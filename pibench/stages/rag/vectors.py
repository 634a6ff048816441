"""Embeddings, local or served, each made once and journalled."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from attrs import frozen

from pibench import digests, journal, storage
from pibench.backends import services
from pibench.backends.services.calls import Fault, Service, reading_a_reply
from pibench.backends.services.dispatch import Dispatcher
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.stages import progress
from pibench.study import model_files
from pibench.study.protocol import Arm

# The most that Alibaba's endpoint takes.
TEXTS_A_REQUEST = 10
_FLOAT32 = np.dtype("<f4")


@frozen(kw_only=True)
class Vector:
    """`model` and `text` are digests. `values` is little-endian float32, in base 64."""

    format: int = 1
    model: str
    text: str
    values: str

    def floats(self) -> list[float]:
        try:
            values = np.frombuffer(base64.b64decode(self.values, validate=True), _FLOAT32)
        except ValueError as error:
            raise BadInput(f"The embedding of {self.text} is damaged: {error}") from None
        return list(np.nan_to_num(values, posinf=0, neginf=0).tolist())


def embedded(arm: Arm, texts: Iterable[str], folder: Path, tuning: Tuning) -> list[Vector]:
    """A vector for each distinct text, in order."""
    wanted = {digests.of_value(text): text for text in texts}
    if arm.served:
        service = services.connect(arm.backend, arm.model, tuning.timeout)
        model = digests.of_value(
            [arm.model, service.reported(), storage.plain(services.numerics_of(arm.backend))]
        )
    else:
        place, files = model_files.embedding_model(arm.model, arm.revision)
        model = digests.of_value([files, version("transformers"), version("torch")])
    with journal.exclusive(folder):
        kept = journal.Journal(folder / "embeddings.jsonl", Vector)
        known = {one.text: one for one in kept.read() if one.model == model}
        if todo := [text for digest, text in wanted.items() if digest not in known]:
            with progress.bar(len(todo), arm.name) as bar:
                for batch in _served(service, todo, tuning) if arm.served else _local(place, todo):
                    made = [_vector(model, *pair) for pair in batch]
                    kept.append(*made)
                    known |= {one.text: one for one in made}
                    bar.update(len(made))
    return [known[digest] for digest in wanted]


def _vector(model: str, text: str, values: Any) -> Vector:
    return Vector(
        model=model,
        text=digests.of_value(text),
        values=base64.b64encode(np.asarray(values, _FLOAT32)).decode(),
    )


_Batch = list[tuple[str, Any]]


def _local(folder: Path, texts: Sequence[str]) -> Iterator[_Batch]:
    from pibench.backends.embeddings import LocalEmbedder

    return ([pair] for pair in LocalEmbedder(folder)(texts))


def _served(service: Service, texts: Sequence[str], tuning: Tuning) -> Iterator[_Batch]:
    def call(batch: Sequence[str], _: int) -> _Batch:
        with reading_a_reply():
            vectors = np.array(service.embed(batch), _FLOAT32)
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
