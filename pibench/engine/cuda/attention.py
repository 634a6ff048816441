# mypy: allow-untyped-decorators
"""Causal attention over a paged bf16 cache, [page, key head, place, element] for keys and for values.

Keys are taken in rising blocks that begin at multiples of the block size, counted from the start of the
sequence, with a running softmax whose weights are rounded to bf16. A block that a query cannot see
multiplies its sums by one and adds zero. So a token's result does not depend on the tokens computed with it.
"""

import torch
import triton
import triton.language as tl

from pibench.engine.cuda import tiles
from pibench.engine.cuda.step import Step
from pibench.engine.kernels import PAGE, AttentionShape

_QUERY_ROWS = 64
# Of one block of keys. This bounds the shared memory, whatever the head size.
_KEY_ELEMENTS = 8192
_NO_WINDOW = 2**30
# Finite, so that a row which has seen no key yet never subtracts infinity from infinity.
_LOWEST_PEAK = tl.constexpr(-1e30)


@triton.jit(do_not_specialize=["tokens"])
def _remember(
    x: tl.tensor,
    norms: tl.tensor | None,
    cos: tl.tensor,
    sin: tl.tensor,
    slots: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    tokens: int,
    stride: int,
    epsilon: float,
    HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    QUERY_STRIDE: tl.constexpr,
    HALF: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
    PAGE: tl.constexpr,
) -> None:
    """Normalise and rotate queries and keys, and put keys and values in their slots. A row is one head."""
    row, at = tiles.own_rows(ROWS), tl.arange(0, WIDTH)[None, :]
    token, head = row // (HEADS + KEY_HEADS), row % (HEADS + KEY_HEADS)
    key_head, live = head - HEADS, (token < tokens) & (at < SIZE)
    is_key, turning = key_head >= 0, live & (at < 2 * HALF)
    start = x + token * stride + tl.where(is_key, key_head * SIZE + HEADS * QUERY_STRIDE, head * QUERY_STRIDE)
    across = tl.where(at < HALF, at + HALF, at - HALF)
    own, partner = tl.load(start + at, live, 0.0), tl.load(start + across, turning, 0.0)
    if norms is not None:
        scale, weights = tiles.inverse_rms(own, SIZE, epsilon), norms + is_key.to(tl.int32) * SIZE
        own = own * scale * tl.load(weights + at, live, 0.0)
        partner = partner * scale * tl.load(weights + across, turning, 0.0)
    angle = token * HALF + at % HALF
    turned = tl.where(at < HALF, -partner, partner) * tl.load(sin + angle, turning, 0.0)
    rotated = (own * tl.load(cos + angle, turning, 1.0) + turned).to(tl.bfloat16)
    tl.store(queries + (token * HEADS + head) * SIZE + at, rotated, live & (key_head < 0))
    slot = tl.load(slots + token, token < tokens, 0)
    place = ((slot // PAGE * KEY_HEADS + key_head) * PAGE + slot % PAGE) * SIZE + at
    value = tl.load(start + KEY_HEADS * SIZE + at, live & is_key, 0.0)
    tl.store(keys + place, rotated, live & is_key)
    tl.store(values + place, value.to(tl.bfloat16), live & is_key)


@triton.jit(do_not_specialize=["table_width", "window"])
def _attend(
    x: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    blocks: tl.tensor,
    tables: tl.tensor,
    out: tl.tensor,
    stride: int,
    table_width: int,
    window: int,
    scale: float,
    GROUP: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    GATED: tl.constexpr,
    ROWS: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
    PAGE: tl.constexpr,
) -> None:
    """One block of a sequence's tokens, for all the query heads that share one key head."""
    block, key_head = blocks + tl.program_id(0) * 4, tl.program_id(1)
    count, start = tl.load(block + 1).to(tl.int32), tl.load(block + 2).to(tl.int32)
    table = tables + tl.load(block + 3) * table_width
    row, at, key = tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)[None, :], tl.arange(0, KEYS)
    token, head = tl.load(block) + row // GROUP, key_head * GROUP + row % GROUP
    position, live = start + row // GROUP, (row // GROUP < count) & (at < SIZE)
    own = (token * (GROUP * KEY_HEADS) + head) * SIZE + at
    query = tl.load(queries + own, live, 0.0)
    peak, total = tl.full((ROWS,), _LOWEST_PEAK, tl.float32), tl.zeros((ROWS,), tl.float32)
    mixed = tl.zeros((ROWS, WIDTH), tl.float32)
    for first in range(tl.maximum(start + 1 - window, 0) // KEYS * KEYS, start + count, KEYS):
        page = tl.load(table + first // PAGE)
        place = ((page * KEY_HEADS + key_head) * PAGE + first % PAGE) * SIZE + (key[:, None] * SIZE + at)
        # What lies past the last token is left over from other sequences, or was never written.
        written = (key[:, None] + first < start + count) & (at < SIZE)
        scores = tl.dot(query, tl.trans(tl.load(keys + place, written, 0.0))) * scale
        age = position - (key[None, :] + first)
        scores = tl.where((age >= 0) & (age < window), scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        kept, weights = tl.exp2(peak - higher), tl.exp2(scores - higher[:, None]).to(tl.bfloat16)
        total, peak = total * kept + tl.sum(weights.to(tl.float32), 1), higher
        mixed = tl.dot(weights, tl.load(values + place, written, 0.0), mixed * kept[:, None])
    result = mixed / total[:, None]
    if GATED:
        result *= tiles.sigmoid(tl.load(x + token * stride + (head * 2 + 1) * SIZE + at, live, 0.0))
    tl.store(out + own, result, live)


def remember(
    shape: AttentionShape,
    x: torch.Tensor,
    turns: tuple[torch.Tensor, torch.Tensor],
    cache: list[torch.Tensor],
    step: Step,
) -> torch.Tensor:
    """Returns the queries, normalised, rotated and in bf16."""
    (tokens, stride), rows = x.shape, tiles.rows_per_tile(shape.size)
    queries = x.new_empty(tokens, shape.heads * shape.size, dtype=torch.bfloat16)
    _remember[(tiles.count(tokens * (shape.heads + shape.key_heads), rows),)](
        *(x, shape.norms, *turns, step.slots, queries, *cache),
        *(tokens, stride, shape.epsilon),
        *(shape.heads, shape.key_heads, shape.size, shape.size * (2 if shape.gated else 1)),
        *(turns[0].shape[1], rows, tiles.padded(shape.size), PAGE),
        num_warps=8,
        **tiles.UNFUSED,
    )
    return queries


def attend(
    shape: AttentionShape, x: torch.Tensor, queries: torch.Tensor, cache: list[torch.Tensor], step: Step
) -> torch.Tensor:
    group, width = shape.heads // shape.key_heads, tiles.padded(shape.size)
    rows, keys = max(_QUERY_ROWS, tiles.padded(group)), min(PAGE, _KEY_ELEMENTS // width)
    blocks, out = step.blocks(rows // group), x.new_empty(queries.shape)
    _attend[len(blocks), shape.key_heads](
        *(x, queries, *cache, blocks, step.tables, out),
        *(x.shape[1], step.tables.shape[1], shape.window or _NO_WINDOW, shape.scale * tiles.LOG2_E.value),
        *(group, shape.key_heads, shape.size, shape.gated, rows, keys, width, PAGE),
        num_stages=2,
        **tiles.UNFUSED,
    )
    return out
