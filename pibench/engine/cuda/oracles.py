"""What each kernel should give for one whole sequence, in plain torch on the CPU, in float64."""

import torch
from torch.nn.functional import pad, silu, softplus

from pibench.engine.kernels import NO_ADAPTER, AttentionShape, DeltaShape, LowRank


def _exact(x: torch.Tensor) -> torch.Tensor:
    return x.cpu().double()


def _rounded(x: torch.Tensor) -> torch.Tensor:
    return x.cpu().bfloat16().double()


def product(x: torch.Tensor, weights: torch.Tensor, low_rank: LowRank, adapter: int) -> torch.Tensor:
    out = _rounded(x) @ _exact(weights).T
    if adapter != NO_ADAPTER:
        low = _exact(low_rank.scales[adapter]) * (_rounded(x) @ _exact(low_rank.down[adapter]).T)
        out += _rounded(low) @ _exact(low_rank.up[adapter]).T
    return out


def rms_norm(x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    x = _exact(x)
    return x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt() * _exact(weight)


def gated(x: torch.Tensor, linear: float, cubic: float) -> torch.Tensor:
    gate, up = _exact(x).chunk(2, 1)
    return gate * (linear * gate + cubic * gate**3).sigmoid() * up


def choose(logits: torch.Tensor, token: int, temperature: float, uniform: float) -> list[float]:
    """For one row: the token, its log-probability, and the largest."""
    logprobs = _exact(logits).log_softmax(0)
    if token < 0 and temperature:
        token = int(((logprobs / temperature).softmax(0).cumsum(0) <= uniform).sum())
    elif token < 0:
        token = int(logprobs.argmax())
    return [token, logprobs[token].item(), logprobs.max().item()]


def attention(shape: AttentionShape, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    def rotated(heads: torch.Tensor) -> torch.Tensor:
        c, s, half = _exact(cos)[:, None], _exact(sin)[:, None], cos.shape[1]
        low, high, rest = heads[..., :half], heads[..., half : 2 * half], heads[..., 2 * half :]
        return _rounded(torch.cat([low * c - high * s, high * c + low * s, rest], -1))

    key_width = shape.key_heads * shape.size
    queries = _exact(x)[:, : -2 * key_width].reshape(len(x), shape.heads, -1)
    q, gates = queries[..., : shape.size], queries[..., shape.size :]
    k, v = _exact(x)[:, -2 * key_width :].reshape(len(x), 2, shape.key_heads, shape.size).unbind(1)
    if shape.norms is not None:
        q, k = rms_norm(q, shape.norms[0], shape.epsilon), rms_norm(k, shape.norms[1], shape.epsilon)
    k, v = (one.repeat_interleave(shape.heads // shape.key_heads, 1) for one in (rotated(k), _rounded(v)))
    age = torch.arange(len(x))[:, None] - torch.arange(len(x))
    scores = torch.einsum("thd,shd->hts", rotated(q), k) * shape.scale
    scores[:, (age < 0) | (age >= (shape.window or len(x)))] = -torch.inf
    out = torch.einsum("hts,shd->thd", scores.softmax(-1), v)
    return (out * gates.sigmoid() if shape.gated else out).flatten(1)


def delta(shape: DeltaShape, x: torch.Tensor) -> torch.Tensor:
    def unit_heads(keys: torch.Tensor) -> torch.Tensor:
        keys = keys.reshape(len(x), shape.key_heads, -1).repeat_interleave(heads // shape.key_heads, 1)
        return keys * (keys.square().sum(-1, keepdim=True) + 1e-6).rsqrt()

    heads, (taps, channels) = shape.value_heads, shape.taps.shape
    key_width, value_width = shape.key_heads * shape.key_size, heads * shape.value_size
    qkv, z, b, a = _exact(x).tensor_split([channels, channels + value_width, -heads], 1)
    convolved = silu((pad(qkv, (0, 0, taps - 1, 0)).unfold(0, taps, 1) * _exact(shape.taps).T).sum(-1))
    q, k, v = convolved.tensor_split([key_width, 2 * key_width], 1)
    q, k, v = unit_heads(q) * shape.key_size**-0.5, unit_heads(k), v.reshape(len(x), heads, -1)
    decays = (-_exact(shape.decay_rates) * softplus(a + _exact(shape.time_bias))).exp()
    state, reads = torch.zeros(heads, shape.key_size, shape.value_size, dtype=torch.float64), []
    for token in range(len(x)):
        state = state * decays[token, :, None, None]
        change = (v[token] - torch.einsum("hk,hkv->hv", k[token], state)) * b[token, :, None].sigmoid()
        state = state + torch.einsum("hk,hv->hkv", k[token], change)
        reads.append(torch.einsum("hk,hkv->hv", q[token], state))
    return rms_norm(torch.stack(reads), shape.norm, shape.epsilon).flatten(1) * silu(z)
