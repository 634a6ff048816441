"""protocol.json: the arms, the tasks and their budgets."""

import re
from collections import Counter
from typing import Any, Literal

from attrs import Attribute, field, frozen
from attrs.validators import ge, gt, min_len, optional

Engine = Literal["invariant", "reference"]
BackendName = Literal["huggingface", "mlx", "vllm", "ollama", "openai", "claude", "gemini"]
LOCAL_BACKENDS = ("huggingface", "mlx")

# What pibench itself decides in a request to a service, and what would send the request elsewhere.
_RESERVED_OPTIONS = {
    *("model", "messages", "contents", "system", "stream", "n", "temperature", "seed", "http_options"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("truncate", "truncate_prompt_tokens", "shift"),
}


def _inside_study(_: object, attribute: "Attribute[Any]", paths: str | tuple[str, ...]) -> None:
    for path in [paths] if isinstance(paths, str) else paths:
        if not re.fullmatch(r"data(/[^./\\:][^/\\:]*)+", path):
            raise ValueError(f"'{attribute.name}' must be a path below data/, found {path!r}")


def _function_inside_study(owner: object, attribute: "Attribute[Any]", name: str) -> None:
    path, _, function = name.rpartition(":")
    if not (path.endswith(".py") and function.isidentifier()):
        raise ValueError(f"'{attribute.name}' must look like data/FILE.py:FUNCTION, found {name!r}")
    _inside_study(owner, attribute, path)


@frozen(kw_only=True)
class Arm:
    """`model` and `adapter` are each a folder, relative to the study, or a name on the hub.

    For a `backend` with a server, `model` is its name there.
    With `outputs`, a table of answers that were made elsewhere, `model` is only a label.
    """

    name: str = field(validator=min_len(1))
    backend: BackendName = "huggingface"
    model: str
    revision: str | None = None
    adapter: str | None = None
    adapter_revision: str | None = None
    tasks: tuple[str, ...] | None = None
    template_options: dict[str, Any] = field(factory=dict)
    request_options: dict[str, Any] = field(factory=dict)
    outputs: str | None = field(default=None, validator=optional(_inside_study))

    def __attrs_post_init__(self) -> None:
        adapter, files = ["adapter", "adapter_revision"], ["revision", "template_options"]
        if self.outputs:
            why, unusable = "imports its outputs", [*files, *adapter, "request_options"]
        elif self.served:
            why, unusable = f"is served by {self.backend}", [*files, *adapter]
        else:
            why, unusable = f"runs on {self.backend}", ["request_options", *adapter * (self.backend == "mlx")]
        if unused := [name for name in unusable if getattr(self, name)]:
            raise ValueError(f"arm {self.name!r} {why}, so {unused} would have no effect")
        if reserved := sorted(_RESERVED_OPTIONS & self.request_options.keys()):
            raise ValueError(f"arm {self.name!r} may not set {reserved} in its request_options")

    @property
    def served(self) -> bool:
        return self.outputs is None and self.backend not in LOCAL_BACKENDS

    def takes(self, task: str) -> bool:
        return self.tasks is None or task in self.tasks


@frozen(kw_only=True)
class Budgets:
    """Limits on one many-turn item. A call's own limit is its task's `max_new_tokens`."""

    item_tokens: int = field(validator=gt(0))
    model_calls: int = field(validator=gt(0))
    tool_requests: int = field(validator=ge(0))
    corrections: int = field(validator=ge(0))
    graph_steps: int = field(validator=gt(0))
    seconds: float = field(validator=gt(0))


@frozen(kw_only=True)
class Task:
    """`scorer`, as data/FILE.py:FUNCTION, judges the items of the kind `custom`."""

    bank: str = field(validator=_inside_study)
    max_new_tokens: int = field(validator=gt(0))
    budgets: Budgets | None = None
    scorer: str | None = field(default=None, validator=optional(_function_inside_study))


@frozen(kw_only=True)
class Protocol:
    """`trial` marks a study that only tries things out, and says on what, as in "10 of 200 items".

    The report of a `private` study is made from a `redacted` copy.
    """

    format: int = 1
    title: str
    description: str = ""
    trial: str | None = None
    private: bool = False
    redacted: bool = False
    engine: Engine = "invariant"
    device: Literal["cpu", "cuda"] = "cpu"
    dtype: Literal["bfloat16"] = "bfloat16"
    decoding: Literal["greedy"] = "greedy"
    context_tokens: int | None = field(default=None, validator=optional(gt(0)))
    arms: tuple[Arm, ...] = field(validator=min_len(1))
    tasks: dict[str, Task] = field(validator=min_len(1))
    training: tuple[str, ...] = field(default=(), validator=_inside_study)

    def __attrs_post_init__(self) -> None:
        for name, count in Counter(arm.name for arm in self.arms).items():
            if count > 1:
                raise ValueError(f"{count} arms are named {name!r}")
        for arm in self.arms:
            if unknown := set(arm.tasks or ()) - self.tasks.keys():
                raise ValueError(f"arm {arm.name!r} names tasks that are not defined: {sorted(unknown)}")

    @property
    def generated_arms(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.outputs is None]

    @property
    def local_arms(self) -> list[Arm]:
        """Those whose files are bound, and which can therefore be verified."""
        return [arm for arm in self.generated_arms if not arm.served]

    @property
    def served_arms(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.served]

    @property
    def unverified_arms(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.served or arm.outputs]

    @property
    def imported_arms(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.outputs is not None]
