"""From a prompt with images to a model's inputs, through the model's own processor."""

import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import PIL.Image
from transformers import PROCESSOR_MAPPING, BatchFeature

from pibench.backends.images import read_image
from pibench.engine.jobs import Pictures
from pibench.engine.loading import TRUSTING_NOTHING, read_config
from pibench.errors import BadInput


class Vision:
    """Consecutive prompts with the same images have them resized and cut up only once."""

    def __init__(self, model: Path, images: Path | None) -> None:
        try:
            # Not AutoProcessor, which mlx-vlm replaces for the whole process when it is imported.
            kind: Any = PROCESSOR_MAPPING[type(read_config(model))]
            self._processor: Any = kind.from_pretrained(model, **TRUSTING_NOTHING)
            preprocess = self._processor.image_processor.preprocess
        except (OSError, KeyError, ValueError, ImportError, AttributeError) as error:
            raise BadInput(
                f"Cannot load the image processor in {model}: {' '.join(str(error).split())}"
            ) from None
        self._images = images
        self._names: tuple[str, ...] = ()
        self._prepared: dict[str, Any] = {}

        def once(*arguments: Any, **options: Any) -> Any:
            self._prepared = self._prepared or dict(preprocess(*arguments, **options))
            return BatchFeature(self._prepared)  # A copy, since processors take entries out.

        self._processor.image_processor.preprocess = once

    @property
    def chat_template(self) -> str | None:
        template: str | None = self._processor.chat_template
        return template

    def encode(self, text: str, names: tuple[str, ...]) -> tuple[Sequence[int], Pictures]:
        """The tensors are large, so they are made again when the job runs."""
        token_ids = self._inputs(text, names)["input_ids"][0].tolist()
        return token_ids, Pictures(names, partial(self._inputs, text, names))

    def _inputs(self, text: str, names: tuple[str, ...]) -> Any:
        if names != self._names:
            self._names, self._prepared = names, {}
        images = [PIL.Image.open(io.BytesIO(read_image(self._images, name).content)) for name in names]
        return self._processor(text=[text], images=[images], add_special_tokens=False, return_tensors="pt")
