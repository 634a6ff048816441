"""A dry run's sizes, from configs and tokenizers. No weights are fetched or loaded."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import transformers

from pibench.backends.chat import Chat
from pibench.banks import clusters_of
from pibench.engine.invariant.lora import read_loras
from pibench.engine.loading import read_config
from pibench.errors import BadInput
from pibench.stages.run.design import Draft
from pibench.stages.run.result import Estimate

_BYTES_A_NUMBER = 2


def estimate(draft: Draft) -> Estimate:
    engine = draft.engine(lambda source: source.without_weights)
    limit, contenders = draft.task.max_new_tokens, draft.arms.contenders
    lengths, over_context = list[int](), 0
    weights, caches = Counter[Path](), list[int]()
    for one in contenders:
        model, adapter = one.model.without_weights, one.adapter.fetched if one.adapter else None
        config = read_config(model)
        text, chat = config.get_text_config(), Chat(model, adapter, config, one.arm.template_options)
        own = [len(chat.prompt(item.messages()).token_ids) for item in draft.items]
        lengths += own
        context = getattr(text, "max_position_embeddings", math.inf)
        over_context += sum(length >= context for length in own)
        caches.append((max(own) + limit) * _cache_bytes_a_token(text))
        skeleton = _without_weights(text)
        if model not in weights:
            weights[model] = int(skeleton.num_parameters()) * _BYTES_A_NUMBER
        if adapter and engine == "invariant":
            read_loras(adapter, config, skeleton)
        if adapter:
            weights[model] += sum(path.stat().st_size for path in adapter.glob("adapter_model.safetensors"))
    return Estimate(
        engine=engine,
        n_items=len(draft.items),
        n_clusters=len(set(clusters_of(draft.items).values())),
        arms=tuple(one.arm.name for one in contenders),
        prompt_tokens=sum(lengths),
        longest_prompt=max(lengths),
        most_output_tokens=(len(lengths) - over_context) * limit,
        over_context=over_context,
        weight_bytes=max(weights.values()),
        cache_bytes=max(caches),
    )


def _without_weights(config: Any) -> Any:
    try:
        with torch.device("meta"):
            return transformers.AutoModelForCausalLM.from_config(config)
    except ValueError as error:
        raise BadInput(f"This is no language model: {str(error).splitlines()[0]}") from None


def _cache_bytes_a_token(config: Any) -> int:
    """Recurrent layers keep no keys and values."""
    kinds = getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return int(2 * sum(kind != "linear_attention" for kind in kinds) * heads * size * _BYTES_A_NUMBER)
