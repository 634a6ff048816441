"""Which models and adapter options this engine can honour."""

from collections.abc import Iterator
from typing import Any

MODEL_TYPES = ("llama", "qwen2", "qwen3")
ROPE_TYPES = ("default", "linear", "llama3")
_SIZE_MULTIPLE = 16


def head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


def model_obstacles(config: Any) -> Iterator[str]:
    if config.model_type not in MODEL_TYPES:
        yield f"its type is {config.model_type!r}, not one of {', '.join(MODEL_TYPES)}"
        return
    if getattr(config, "quantization_config", None):
        yield "it is quantised"
    if config.hidden_act != "silu":
        yield f"its activation is {config.hidden_act!r}"
    if config.rope_parameters["rope_type"] not in ROPE_TYPES:
        yield f"its rope_type is {config.rope_parameters['rope_type']!r}"
    if set(getattr(config, "layer_types", None) or ()) - {"full_attention"}:
        yield "it has sliding windows"
    sizes = {
        "hidden": config.hidden_size,
        "intermediate": config.intermediate_size,
        "head": head_size(config),
    }
    for name, size in sizes.items():
        if size % _SIZE_MULTIPLE:
            yield f"its {name} size, {size}, is no multiple of {_SIZE_MULTIPLE}"


_HONOURED = {
    *("peft_type", "r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern"),
    *("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"),
}
_WITHOUT_EFFECT = {
    *("base_model_name_or_path", "revision", "task_type", "auto_mapping", "peft_version", "inference_mode"),
    *("lora_dropout", "megatron_core", "qalora_group_size", "eva_config", "runtime_config"),
}
# Other initialisations, such as PiSSA's, rewrite the base weights when the adapter loads.
_HARMLESS_VALUES = {"bias": ("none",), "init_lora_weights": (True, "gaussian", "eva", "orthogonal")}


def adapter_obstacles(config: dict[str, Any]) -> Iterator[str]:
    """Every option that is switched on and not known here, so that a new one is never ignored."""
    if config.get("peft_type") != "LORA":
        yield f"its peft_type is {config.get('peft_type')!r}, not 'LORA'"
        return
    for option, value in config.items():
        if (
            value
            and option not in _HONOURED | _WITHOUT_EFFECT
            and value not in _HARMLESS_VALUES.get(option, ())
        ):
            yield f"it sets {option} to {value!r}"
