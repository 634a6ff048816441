"""Starting, continuing and saving a peft adapter."""

from pathlib import Path
from typing import Any

import peft
import safetensors.torch
import torch

from pibench import disk, storage
from pibench.engine.loading import read_adapter_tensors, require_all_applied
from pibench.errors import BadInput
from pibench.study.protocol import Arm
from pibench.training.recipe import Lora


def start(base: Any, lora: Lora, seed: int) -> Any:
    # peft passes over a misspelt module as long as another one matches.
    layers = {name.split(".")[-1] for name, part in base.named_modules() if isinstance(part, torch.nn.Linear)}
    if unknown := sorted(set(lora.modules) - layers):
        raise BadInput(f"The model has no linear layer named {unknown}. Choose among {sorted(layers)}.")
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=lora.rank, lora_alpha=lora.alpha, target_modules=list(lora.modules)
    )
    # peft draws its first weights from torch's global generator, which is put back afterwards.
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return peft.get_peft_model(base, config)


def resume(base: Any, lora: Lora, folder: Path) -> Any:
    """From the saved, rounded weights, so that a stage run alone gives what a whole run gives."""
    with torch.random.fork_rng():
        model: Any = peft.PeftModel.from_pretrained(base, folder, is_trainable=True)
    config = model.active_peft_config
    found = (config.r, config.lora_alpha, set(config.target_modules))
    if found != (lora.rank, lora.alpha, set(lora.modules)):
        raise BadInput(f"The adapter in {folder} was not made with {lora}. Train its stage again.")
    require_all_applied(folder, read_adapter_tensors(folder), _tensors(model))
    return model


def _tensors(model: Any) -> dict[str, torch.Tensor]:
    return dict(peft.get_peft_model_state_dict(model, save_embedding_layers=False))


def save(model: Any, arm: Arm, folder: Path) -> None:
    """peft's own writer adds a model card and this machine's path, and lists modules in hash order."""
    config = model.active_peft_config.to_dict()
    config |= {
        "base_model_name_or_path": arm.model,
        "revision": arm.revision,
        "inference_mode": True,
        "target_modules": sorted(config["target_modules"]),
    }
    rounded = {name: tensor.to(torch.bfloat16) for name, tensor in _tensors(model).items()}
    disk.write(folder / "adapter_model.safetensors", safetensors.torch.save(rounded, {"format": "pt"}))
    storage.write_json(folder / "adapter_config.json", dict(sorted(config.items())))
