"""A scenario's YAML file."""

import os
import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import attrs
import yaml
from attrs import field, frozen
from attrs.validators import gt, min_len, optional

from pibench import storage
from pibench.errors import BadInput
from pibench.stages.rag.metrics import METRICS
from pibench.stages.settings import read_yaml

_SECRET = re.compile(r"(?i)key|token|secret|password|authorization|credential")


@frozen(kw_only=True)
class Runtime:
    batch_size: int = field(default=4, validator=gt(0))
    app_concurrency: int | None = field(default=None, validator=optional(gt(0)))
    metric_concurrency: int | None = field(default=None, validator=optional(gt(0)))
    max_samples: int | None = field(default=None, validator=optional(gt(0)))


@frozen(kw_only=True)
class AppAdapter:
    type: Literal["python", "http"]
    static_kwargs: dict[str, Any] = field(factory=dict)
    callable: str = ""
    endpoint: str = ""
    method: str = "POST"
    timeout_seconds: float = field(default=30, validator=gt(0))
    request_template: dict[str, Any] = field(factory=dict)
    response_mapping: dict[str, str] = field(factory=dict)

    def __attrs_post_init__(self) -> None:
        if self.type == "python" and not re.fullmatch(r"[\w.]+:\w+", self.callable):
            raise ValueError(
                f"a python adapter needs a callable like module:function, found {self.callable!r}"
            )
        if self.type == "http" and urlsplit(self.endpoint).scheme not in ("http", "https"):
            raise ValueError("an http adapter needs an endpoint that starts with http:// or https://")


@frozen(kw_only=True)
class Scenario:
    scenario_name: str
    mode: Literal["online", "offline"]
    dataset: str
    judge_model: str = ""
    embedding_model: str = ""
    metrics: tuple[str, ...] = field(validator=min_len(1))
    output_dir: str
    runtime: Runtime = field(factory=Runtime)
    app_adapter: AppAdapter | None = None

    def __attrs_post_init__(self) -> None:
        if unknown := [name for name in self.metrics if name not in METRICS]:
            raise ValueError(f"no such metric: {', '.join(unknown)}. There are {', '.join(METRICS)}")
        if (self.mode == "online") != (self.app_adapter is not None):
            raise ValueError("mode online needs an app_adapter, and mode offline takes none")

    def snapshot(self) -> bytes:
        """As YAML, without what looks like a secret."""
        plain = _masked(storage.plain(self))
        if self.app_adapter and self.app_adapter.endpoint:
            address = urlsplit(self.app_adapter.endpoint)
            plain["app_adapter"]["endpoint"] = address._replace(
                netloc=address.netloc.rpartition("@")[2], query=""
            ).geturl()
        return yaml.safe_dump(plain, allow_unicode=True, sort_keys=False).encode()


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: "(hidden)" if _SECRET.search(key) and isinstance(part, str) else _masked(part)
            for key, part in value.items()
        }
    return list(map(_masked, value)) if isinstance(value, list) else value


def read_scenario(path: Path) -> Scenario:
    """With the environment's models where it names none, and with none that its metrics do not need."""
    scenario = read_yaml(path, Scenario)
    metrics, models = tuple(dict.fromkeys(scenario.metrics)), {}
    needed = {
        "judge_model": any(METRICS[name].judged for name in metrics),
        "embedding_model": any(METRICS[name].embedded for name in metrics),
    }
    for name, used in needed.items():
        models[name] = (
            getattr(scenario, name) or os.getenv(variable := f"RAGAS_{name.upper()}", "").strip()
        ) * used
        if used and not models[name]:
            raise BadInput(f"{path}: its metrics need a {name}. Name one there, or in {variable}.")
    return attrs.evolve(
        scenario,
        metrics=metrics,
        judge_model=models["judge_model"],
        embedding_model=models["embedding_model"],
    )
