"""Which models and adapter options this engine can honour."""

from collections.abc import Iterator
from typing import Any

TEXT_MODEL_TYPES = ("llama", "qwen2", "qwen3", "gemma3_text", "qwen3_5_text")
MODEL_TYPES = (*TEXT_MODEL_TYPES, "gemma3", "qwen3_5")
ROPE_TYPES = ("default", "linear", "llama3")
_ACTIVATIONS = ("silu", "gelu_pytorch_tanh")
_UNSUPPORTED = ("attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention")
_SIZES = ("hidden_size", "intermediate_size", "head_dim", "linear_key_head_dim", "linear_value_head_dim")
_SIZE_MULTIPLE = 16


def activation(config: Any) -> str:
    return str(getattr(config, "hidden_activation", None) or config.hidden_act)


def rope_parameters(config: Any) -> dict[str | None, dict[str, Any]]:
    """By type of layer, or under None where all layers have the same."""
    parameters = config.rope_parameters
    return (
        {None: parameters}
        if "rope_type" in parameters
        else {kind: parameters[kind] for kind in config.layer_types}
    )


def rotated_size(config: Any, parameters: dict[str, Any]) -> int:
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return int(size * parameters.get("partial_rotary_factor", 1))


def model_obstacles(config: Any) -> Iterator[str]:
    if config.model_type not in MODEL_TYPES:
        yield f"its type is {config.model_type!r}, not one of {', '.join(MODEL_TYPES)}"
        return
    if getattr(config, "quantization_config", None):
        yield "it is quantised"
    text = config.get_text_config()
    if activation(text) not in _ACTIVATIONS:
        yield f"its activation is {activation(text)!r}"
    yield from (f"it sets {name}" for name in _UNSUPPORTED if getattr(text, name, None))
    for parameters in rope_parameters(text).values():
        if parameters["rope_type"] not in ROPE_TYPES:
            yield f"its rope_type is {parameters['rope_type']!r}"
        if rotated_size(text, parameters) % (2 * _SIZE_MULTIPLE):
            yield f"it rotates {rotated_size(text, parameters)} elements, no multiple of {2 * _SIZE_MULTIPLE}"
    for name in _SIZES:
        if (getattr(text, name, None) or 0) % _SIZE_MULTIPLE:
            yield f"its {name}, {getattr(text, name)}, is no multiple of {_SIZE_MULTIPLE}"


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
