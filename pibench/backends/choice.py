"""The engine for a model when the user names none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pibench import storage
from pibench.engine.invariant.support import adapter_obstacles, model_obstacles
from pibench.engine.loading import read_config
from pibench.study.protocol import Engine


def choose_engine(model: Path, adapters: Sequence[Path], device: str) -> tuple[Engine, str]:
    """`invariant` where it can be used, and a sentence that tells the user."""
    if device == "cuda":
        return "reference", "Engine: reference, as invariant has not been seen to run on a GPU."
    obstacles = [f"the model ({why})" for why in model_obstacles(read_config(model))]
    for adapter in adapters:
        config = storage.read_json(adapter / "adapter_config.json", dict[str, Any])
        obstacles += [f"{adapter} ({why})" for why in adapter_obstacles(config)]
    if obstacles:
        return "reference", f"Engine: reference, as invariant cannot run {obstacles[0]}."
    return "invariant", "Engine: invariant."
