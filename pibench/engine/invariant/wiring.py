"""Put the fixed-order layers into a transformers model, in place of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from pibench.engine.invariant import layers
from pibench.engine.invariant.lora import Lora
from pibench.engine.invariant.rotary import Rotary
from pibench.engine.invariant.support import head_size
from pibench.engine.kernels.product import pack


def rewire(model: Any, context: layers.Context, adapters: Sequence[Mapping[str, Lora]]) -> layers.Projection:
    """Rewire `model.model` and return the output head. Each stock layer is freed as it is replaced."""

    def projection(parent: str, *names: str) -> layers.Projection:
        paths = [f"{parent}.{name}" for name in names]
        loras = [[adapter.get(path) for path in paths] for adapter in adapters]
        return layers.Projection(context, [model.get_submodule(path) for path in paths], loras)

    body = model.model
    for index, layer in enumerate(body.layers):
        attention, mlp = f"model.layers.{index}.self_attn", f"model.layers.{index}.mlp"
        for names in (("q_proj", "k_proj", "v_proj"), ("o_proj",)):
            shared = layers.SharedLinear(projection(attention, *names))
            for part, name in enumerate(names):
                setattr(layer.self_attn, name, layers.Linear(shared, part))
        layer.mlp = layers.GatedMlp(projection(mlp, "gate_proj", "up_proj"), projection(mlp, "down_proj"))
    for name, module in list(body.named_modules()):
        if type(module).__name__.endswith("RMSNorm"):
            body.set_submodule(name, layers.RmsNorm(module))
    body.rotary_emb = Rotary(model.config.rope_parameters, head_size(model.config))

    head, embedding = layers.Projection(context, [model.lm_head]), body.embed_tokens.weight
    tied = embedding is model.lm_head.weight
    body.embed_tokens = layers.Embedding(head.weights if tied else pack(layers.bits_of(embedding)))
    del model.lm_head
    return head
