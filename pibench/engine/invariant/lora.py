"""A LoRA adapter's matrices by layer, matched to the model by peft's own rules."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from attrs import frozen
from transformers import AutoModelForImageTextToText

from pibench import storage
from pibench.engine.invariant.support import adapter_obstacles
from pibench.engine.loading import read_adapter_tensors, require_all_applied, trained_with_vision
from pibench.errors import BadInput

_DEFINING = ("r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern")
_TARGETING = ("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern")


@frozen
class Lora:
    """Adds scale * x @ down.T @ up.T."""

    down: torch.Tensor
    up: torch.Tensor
    scale: float


def read_loras(folder: Path, model_config: Any, text_model: Any) -> dict[str, Lora]:
    """By the layer's name in the text model, whichever class the adapter was trained on."""
    from peft.utils.other import get_pattern_key

    config, saved = _read_config(folder), read_adapter_tensors(folder)
    trained_on = text_model
    if trained_with_vision(model_config, saved):
        with torch.device("meta"):
            trained_on = AutoModelForImageTextToText.from_config(model_config)
    layers = _targets(folder, config, trained_on)
    keys = {name: [f"base_model.model.{name}.lora_{half}.weight" for half in "AB"] for name in layers}
    require_all_applied(folder, saved, [key for pair in keys.values() for key in pair])
    loras = {}
    for name, layer in layers.items():
        rank = config.rank_pattern.get(get_pattern_key(config.rank_pattern.keys(), name), config.r)
        alpha = config.alpha_pattern.get(
            get_pattern_key(config.alpha_pattern.keys(), name), config.lora_alpha
        )
        for key, shape in zip(
            keys[name], [(rank, layer.in_features), (layer.out_features, rank)], strict=True
        ):
            if saved[key].shape != shape:
                found = tuple(saved[key].shape)
                raise BadInput(
                    f"The adapter {folder} does not fit this model: {key} is {found}, not {shape}."
                )
        down, up = (saved[key].bfloat16() for key in keys[name])
        scale = alpha / (math.sqrt(rank) if config.use_rslora else rank)
        loras[name.replace(".language_model.", ".")] = Lora(down, up, scale)
    return loras


def _read_config(folder: Path) -> Any:
    from peft import LoraConfig

    options = storage.read_json(folder / "adapter_config.json", dict[str, Any])
    if obstacles := list(adapter_obstacles(options)):
        raise BadInput(f"The invariant engine cannot apply {folder}. Use the reference engine.", obstacles)
    try:
        return LoraConfig(
            **{name: options[name] for name in _DEFINING + _TARGETING if options.get(name) is not None}
        )
    except (ValueError, TypeError) as error:
        raise BadInput(f"{folder / 'adapter_config.json'}: {error}") from None


def _targets(folder: Path, config: Any, model: Any) -> Mapping[str, torch.nn.Linear]:
    from peft.tuners.tuners_utils import check_target_module_exists

    modules = dict(model.named_modules())
    inner = {name for name, one in modules.items() if isinstance(one, torch.nn.Linear) and name != "lm_head"}
    if config.target_modules == "all-linear":
        config.target_modules = inner
    if not config.target_modules:
        raise BadInput(f"{folder / 'adapter_config.json'} names no target_modules.")
    targets = [name for name in modules if name and check_target_module_exists(config, name)]
    if others := [name for name in targets if name not in inner]:
        raise BadInput(
            f"The invariant engine cannot apply {folder} to {others[0]}. Use the reference engine."
        )
    return {name: modules[name] for name in targets}
