"""The benchmark's adapter, and the base with that adapter merged in for vLLM."""

import shutil
import sys
from pathlib import Path
from typing import Any

import peft
import torch
import transformers


def make(base: Path, folder: Path) -> None:
    """Rank 8 on every linear layer, alpha 16, seed 0, and B drawn from N(0, 0.01²)."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.bfloat16)
    tuned: Any = peft.get_peft_model(model, peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
    for name, parameter in tuned.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.01)
    tuned.save_pretrained(folder / "adapter")
    shutil.copytree(
        base, folder / "merged", ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True
    )
    tuned.merge_and_unload().save_pretrained(folder / "weights")
    (folder / "weights/model.safetensors").replace(folder / "merged/model.safetensors")


if __name__ == "__main__":
    make(Path(sys.argv[1]), Path(sys.argv[2]))
