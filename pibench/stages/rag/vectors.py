"""An embedding as it is stored."""

import base64
from typing import Any

import numpy as np
from attrs import frozen

from pibench import digests
from pibench.errors import BadInput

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


def vector_of(model: str, text: str, values: Any) -> Vector:
    return Vector(
        model=model,
        text=digests.of_value(text),
        values=base64.b64encode(np.asarray(values, _FLOAT32).tobytes()).decode(),
    )
