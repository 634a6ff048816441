"""Stock transformers models and adapter files, loaded with nothing left to chance."""

import gc
import weakref
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file

from pibench import storage
from pibench.errors import BadInput

# Progress is ours to show, and each warning that matters is an error here.
transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()

TRUSTING_NOTHING: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_NAMES_SHOWN = 5
_LOADED: weakref.WeakSet[Any] = weakref.WeakSet()


def _require_utf8(folder: Path) -> None:
    try:
        str(folder).encode()
    except UnicodeEncodeError:
        raise BadInput(
            f"The model libraries need paths in UTF-8, and {folder} is not in this locale. Set PYTHONUTF8=1."
        ) from None


def read_config(folder: Path) -> Any:
    _require_utf8(folder)
    try:
        return transformers.AutoConfig.from_pretrained(folder, **TRUSTING_NOTHING)
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise BadInput(f"Cannot use {folder / 'config.json'} (remote code is never run): {reason}") from None


def load_model(folder: Path, device: str, with_vision: bool = False) -> Any:
    """The model in bf16. transformers would fill a missing tensor with random numbers; that is refused."""
    if _LOADED:  # A dropped model can linger in a cycle, and two large ones do not fit.
        gc.collect()
    config = read_config(folder)
    _refuse_unbound_weights(folder, config)
    loader: Any = (
        transformers.AutoModelForImageTextToText if with_vision else transformers.AutoModelForCausalLM
    )
    try:
        model, found = loader.from_pretrained(
            folder,
            dtype=torch.bfloat16,
            use_safetensors=True,
            output_loading_info=True,
            attn_implementation="sdpa",
            device_map=device,
            **TRUSTING_NOTHING,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise BadInput(f"Cannot load the model in {folder}: {str(error).splitlines()[0]}") from None
    if found["missing_keys"]:
        raise BadInput(f"The weights in {folder} lack tensors: {_some(found['missing_keys'])}")
    if not with_vision and hasattr(model.base_model, "language_model"):
        model = _text_part(model)
    _LOADED.add(model.base_model)
    return model.eval().requires_grad_(False)


def _text_part(multimodal: Any) -> Any:
    """The text-only class around the same tensors."""
    with torch.device("meta"):
        text = transformers.AutoModelForCausalLM.from_config(multimodal.config.get_text_config())
    text.model, text.lm_head = multimodal.base_model.language_model, multimodal.lm_head
    return text


def trained_with_vision(config: Any, tensor_names: Collection[str]) -> bool:
    """Whether an adapter was trained on the multimodal class, whose layers have longer names."""
    return hasattr(config, "vision_config") and any(".language_model." in name for name in tensor_names)


def _refuse_unbound_weights(folder: Path, config: Any) -> None:
    """A config or an index can point transformers at files that no binding covers."""
    named = [getattr(config, "transformers_weights", None)]
    for index in folder.glob("*.safetensors.index.json"):
        named += storage.read_json(index, dict[str, Any]).get("weight_map", {}).values()
    for name in filter(None, set(named)):
        if Path(name).name != name or not name.endswith((".safetensors", ".safetensors.index.json")):
            raise BadInput(f"The model in {folder} loads {name!r}, which is no safetensors file of its own.")


def read_adapter_tensors(folder: Path) -> dict[str, torch.Tensor]:
    _require_utf8(folder)
    try:
        return load_file(folder / "adapter_model.safetensors")
    except SafetensorError as error:
        raise BadInput(f"Cannot read {folder / 'adapter_model.safetensors'}: {error}") from None


def require_all_applied(folder: Path, saved: Collection[str], wanted: Collection[str]) -> None:
    """peft only warns when the names do not match, and then runs the base model."""
    problems = []
    if unused := set(saved) - set(wanted):
        problems.append(
            f"{len(unused)} of its {len(saved)} tensors fit no layer that it targets: {_some(unused)}"
        )
    if absent := set(wanted) - set(saved):
        problems.append(f"{len(absent)} tensors that its config calls for are not in it: {_some(absent)}")
    if not saved:
        problems.append("it has no tensors")
    if problems:
        raise BadInput(
            f"The adapter {folder} does not fit this model. Was it trained on another one?", problems
        )


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + more
