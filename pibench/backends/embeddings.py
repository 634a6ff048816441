"""Sentence-transformers models in this process."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from pibench import storage
from pibench.engine.loading import TRUSTING_NOTHING, read_config
from pibench.errors import BadInput

_UNDERSTOOD = ("Transformer", "Pooling", "Normalize")


class LocalEmbedder:
    """One text at a time, so that no vector depends on the texts beside it."""

    def __init__(self, folder: Path) -> None:
        config = read_config(folder)
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, **TRUSTING_NOTHING)
            self._model: Any = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, **TRUSTING_NOTHING
            ).eval()
        except (OSError, ValueError) as error:
            raise BadInput(
                f"Cannot load the embedding model in {folder}: {str(error).splitlines()[0]}"
            ) from None
        modules = storage.read_json(folder / "modules.json", list[dict[str, Any]])
        if others := [one["type"] for one in modules if one["type"].rpartition(".")[2] not in _UNDERSTOOD]:
            raise BadInput(f"The embedding model in {folder} has a {others[0]}. Serve it through an API.")
        pooling = storage.read_json(folder / "1_Pooling/config.json", dict[str, Any])
        modes = {
            name for name, chosen in pooling.items() if name.startswith("pooling_mode") and chosen is True
        }
        if modes not in ({"pooling_mode_mean_tokens"}, {"pooling_mode_cls_token"}):
            raise BadInput(
                f"The embedding model in {folder} pools by {sorted(modes)}. Serve it through an API."
            )
        self._first_token_only = "pooling_mode_cls_token" in modes
        own = folder / "sentence_bert_config.json"
        limits = storage.read_json(own, dict[str, Any]) if own.exists() else {}
        self._window = limits.get("max_seq_length") or min(
            self._tokenizer.model_max_length, config.max_position_embeddings
        )

    def __call__(self, texts: Sequence[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """A text longer than the model's window is not cut: its windows are averaged, by their length."""
        for text in texts:
            windows = self._tokenizer(
                text, max_length=self._window, truncation=True, return_overflowing_tokens=True
            )["input_ids"]
            with torch.inference_mode():
                states = [self._model(torch.tensor([tokens]))[0][0] for tokens in windows]
            pooled = [len(one) * (one[0] if self._first_token_only else one.mean(0)) for one in states]
            yield text, (torch.stack(pooled).sum(0) / sum(map(len, states))).numpy()
