"""The keys and values of all sequences, and the attention function that uses them."""

from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from pibench.engine.invariant.layers import Context
from pibench.engine.invariant.support import head_size
from pibench.engine.kernels import attention
from pibench.engine.kernels.target import aligned_zeros

ATTENTION = "pibench_invariant"


def _page_shapes(config: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return attention.page_shapes(config.num_key_value_heads, head_size(config))


def page_bytes(config: Any) -> int:
    pairs = sum(int(np.prod(shape)) for shape in _page_shapes(config))
    return int(config.num_hidden_layers) * pairs * np.dtype(np.uint32).itemsize


class PagedCache:
    def __init__(self, context: Context, config: Any, pages: int) -> None:
        self._context = context
        self._keys, self._values = (
            aligned_zeros((config.num_hidden_layers, pages, *shape), np.uint32)
            for shape in _page_shapes(config)
        )

    def copy_page(self, source: int, target: int) -> None:
        self._keys[:, target] = self._keys[:, source]
        self._values[:, target] = self._values[:, source]

    def attend(self, layer: int, qkv: tuple[torch.Tensor, ...], scale: float) -> torch.Tensor:
        q, k, v = (np.ascontiguousarray(one.numpy()[0].swapaxes(0, 1)) for one in qkv)
        context, batch, keys, values = (
            self._context,
            self._context.batch,
            self._keys[layer],
            self._values[layer],
        )
        attention.remember(k, v, batch.slots, keys, values.view(np.uint16))
        out = attention.attend(
            q, keys, values, batch.blocks, batch.tables, scale, context.threads, context.path
        )
        return torch.from_numpy(out[None])


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: None,
    *,
    scaling: float,
    paged_cache: PagedCache,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    return paged_cache.attend(module.layer_idx, (query, key, value), scaling), None


AttentionInterface.register(ATTENTION, _attention)
