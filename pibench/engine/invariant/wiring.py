"""Put the fixed-order layers into a transformers model, which goes on deciding what follows what."""

from collections.abc import Mapping, Sequence
from decimal import Context, Decimal
from typing import Any

import torch

from pibench.engine.invariant import layers, support
from pibench.engine.invariant.lora import Lora
from pibench.engine.invariant.rotary import Rotary
from pibench.engine.kernels import AttentionShape, DeltaShape, Gate, Kernels, Norm

# transformers builds no mask for an attention that it does not know.
_OWN_ATTENTION = "pibench"
_NORMS_CENTRED_ON_ZERO = ("gemma3_text", "qwen3_5_text")


class WiredModel:
    """Takes over a stock text model. Each stock layer is freed as soon as it has been replaced."""

    def __init__(self, stock: Any, kernels: Kernels, adapters: Sequence[Mapping[str, Lora]]) -> None:
        self._kernels, self._config, self._adapters = kernels, stock.config, adapters
        self._body = body = stock.model
        for index, layer in enumerate(body.layers):
            self._rewire_layer(layer, f"layers.{index}")
        for name, module in list(body.named_modules()):
            if type(module).__name__.endswith("RMSNorm"):
                body.set_submodule(
                    name, layers.RmsNorm(kernels, self._norm_weight(module), self._config.rms_norm_eps)
                )
        body.rotary_emb = Rotary(self._config, kernels.device)
        self.head = layers.Projection(kernels, [stock.lm_head])
        tied = body.embed_tokens.weight is stock.lm_head.weight
        del stock.lm_head
        table = self.head if tied else layers.Projection(kernels, [body.embed_tokens])
        body.embed_tokens = layers.Embedding(table, getattr(body.embed_tokens, "scalar_embed_scale", 1.0))
        self._config._attn_implementation = _OWN_ATTENTION
        self.paged = [one.memory for one in body.modules() if isinstance(one, layers.SelfAttention)]
        self.recurrent = [one.memory for one in body.modules() if isinstance(one, layers.GatedDelta)]
        self._adapters = ()

    def __call__(self, tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        """The last layer's state of every token."""
        hidden: torch.Tensor = self._body(
            input_ids=tokens[None], position_ids=positions[None], use_cache=False
        )[0]
        return hidden

    def _projection(self, parent: str, *names: str, entry: Norm | Gate | None = None) -> layers.Projection:
        paths = [f"{parent}.{name}" for name in names]
        loras = [[adapter.get(f"model.{path}") for path in paths] for adapter in self._adapters]
        stock = [self._body.get_submodule(path) for path in paths]
        return layers.Projection(self._kernels, stock, loras, entry)

    def _rewire_layer(self, layer: Any, name: str) -> None:
        norm = self._absorb(layer, "input_layernorm")
        if hasattr(layer, "linear_attn"):
            inputs = ("in_proj_qkv", "in_proj_z", "in_proj_b", "in_proj_a")
            layer.linear_attn = layers.GatedDelta(
                self._projection(f"{name}.linear_attn", *inputs, entry=norm),
                self._kernels.delta(self._delta_shape(layer.linear_attn)),
                self._projection(f"{name}.linear_attn", "out_proj"),
            )
        else:
            layer.self_attn = layers.SelfAttention(
                self._projection(f"{name}.self_attn", "q_proj", "k_proj", "v_proj", entry=norm),
                self._kernels.attention(self._attention_shape(layer.self_attn)),
                self._projection(f"{name}.self_attn", "o_proj"),
            )
        # Gemma's post_attention_layernorm belongs to the attention, and the others' to the MLP.
        norm = self._absorb(layer, "pre_feedforward_layernorm", "post_attention_layernorm")
        gate = layers.ACTIVATIONS[support.activation(self._config)]
        layer.mlp = layers.GatedMlp(
            self._projection(f"{name}.mlp", "gate_proj", "up_proj", entry=norm),
            self._projection(f"{name}.mlp", "down_proj", entry=gate),
        )

    def _absorb(self, layer: Any, *names: str) -> Norm:
        """Take out the first of these norms that the layer has."""
        name = next(name for name in names if hasattr(layer, name))
        norm = Norm(self._norm_weight(getattr(layer, name)), self._config.rms_norm_eps)
        setattr(layer, name, layers.Absorbed())
        return norm

    def _norm_weight(self, norm: Any) -> torch.Tensor:
        weight: torch.Tensor = norm.weight.float()
        return weight + 1 if self._config.model_type in _NORMS_CENTRED_ON_ZERO else weight

    def _attention_shape(self, stock: Any) -> AttentionShape:
        norms = [
            self._norm_weight(getattr(stock, name)) for name in ("q_norm", "k_norm") if hasattr(stock, name)
        ]
        return AttentionShape(
            heads=self._config.num_attention_heads,
            key_heads=self._config.num_key_value_heads,
            size=stock.head_dim,
            scale=stock.scaling,
            window=getattr(stock, "sliding_window", None),
            gated=stock.q_proj.out_features == 2 * stock.o_proj.in_features,
            norms=torch.stack(norms) if norms else None,
            epsilon=self._config.rms_norm_eps,
        )

    def _delta_shape(self, stock: Any) -> DeltaShape:
        # torch's exp rounds differently from one CPU to the next.
        rates = [float(Context(prec=30).exp(Decimal(one))) for one in stock.A_log.tolist()]
        return DeltaShape(
            key_heads=stock.num_k_heads,
            value_heads=stock.num_v_heads,
            key_size=stock.head_k_dim,
            value_size=stock.head_v_dim,
            taps=stock.conv1d.weight[:, 0].T.float().contiguous(),
            decay_rates=torch.tensor(rates, dtype=torch.float32, device=self._kernels.device),
            time_bias=stock.dt_bias.float(),
            norm=stock.norm.weight.float(),
            epsilon=self._config.rms_norm_eps,
        )
