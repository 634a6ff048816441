"""A batch's indices on the device, copied there once for all the layers."""

import numpy as np
import torch

from pibench.engine.kernels import NO_ADAPTER, Batch, Indices


class Step:
    """By token: `slots`, `adapters`, and `owners` (its chunk). By chunk: `tables`, and `chunks`, each of
    which is (first token, tokens, the first one's position, slot of recurrent state).

    Each is a tensor of its own: Triton would compile other code for a view with another alignment.
    """

    def __init__(self, batch: Batch, device: torch.device) -> None:
        self._device = device
        self._chunks = np.stack(
            [batch.first_rows, batch.counts, batch.positions[batch.first_rows], batch.states], 1
        )
        self._blocks: dict[int, torch.Tensor] = {}
        self.any_adapter = bool((batch.adapters != NO_ADAPTER).any())
        self.slots, self.tables, self.chunks = map(self._upload, (batch.slots, batch.tables, self._chunks))
        self.adapters = self._upload(np.repeat(batch.adapters, batch.counts))
        self.owners = self._upload(np.repeat(np.arange(len(batch.counts)), batch.counts))

    def blocks(self, tokens: int) -> torch.Tensor:
        """Chunks cut to at most `tokens`, as (first token, tokens, the first one's position, chunk)."""
        if tokens not in self._blocks:
            cut = [
                (first + done, min(tokens, count - done), position + done, chunk)
                for chunk, (first, count, position, _) in enumerate(self._chunks.tolist())
                for done in range(0, count, tokens)
            ]
            self._blocks[tokens] = self._upload(np.array(cut))
        return self._blocks[tokens]

    def _upload(self, indices: Indices) -> torch.Tensor:
        return torch.tensor(indices, dtype=torch.int64, device=self._device)
