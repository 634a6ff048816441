"""The application under test, as a Python function or an HTTP endpoint."""

import asyncio
import inspect
import json
import sys
import urllib.request
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import attrs

from pibench import progress
from pibench.errors import BadInput
from pibench.stages.rag.samples import Sample
from pibench.stages.rag.scenario import AppAdapter
from pibench.tables.lists import texts_in

MAX_RESPONSE_BYTES = 50_000_000

_App = Callable[[Sample], Any]


def static_arguments(adapter: AppAdapter, folder: Path) -> dict[str, Any]:
    return {
        name: (folder / value).resolve() if name.endswith("_path") and isinstance(value, str) else value
        for name, value in adapter.static_kwargs.items()
    }


def answer_all(
    adapter: AppAdapter, folder: Path, samples: Sequence[Sample], concurrency: int
) -> list[Sample]:
    """The application is asked anew on every run, since nothing shows that it has stayed the same."""
    app = _python_app(adapter, folder) if adapter.type == "python" else partial(_call_endpoint, adapter)
    pool, answered = ThreadPoolExecutor(concurrency), []
    try:
        with progress.bar(len(samples), "application") as bar:
            for sample in pool.map(partial(_answer, app), samples):
                answered.append(sample)
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)
    return answered


def _answer(app: _App, sample: Sample) -> Sample:
    if sample.error:
        return sample
    try:
        reply = app(sample)
        if not isinstance(reply, dict):
            raise TypeError(f"expected a dict, found {type(reply).__name__}")
        answer, contexts = reply.get("answer"), reply.get("contexts")
        listed = (
            json.dumps([one for one in contexts if one is not None], default=str)
            if isinstance(contexts, list | tuple)
            else contexts
        )
        # Whatever the application gave, as plain data.
        raw = json.loads(
            json.dumps(reply.get("raw_response"), default=str, skipkeys=True), parse_constant=str
        )
        blank = answer is None or answer != answer  # NaN
        return sample.answered("" if blank else str(answer), texts_in(listed or ""), raw)
    except Exception as error:
        return attrs.evolve(sample, error=f"adapter exception: {type(error).__name__}: {error}")


def _python_app(adapter: AppAdapter, folder: Path) -> _App:
    """The module is looked for in the current folder and beside the scenario."""
    module, _, name = adapter.callable.partition(":")
    sys.path[:0] = [place for place in map(str, (Path.cwd(), folder.resolve())) if place not in sys.path]
    try:
        function = getattr(import_module(module), name)
        parameters = inspect.signature(function).parameters
    except Exception as error:
        raise BadInput(
            f"Cannot load the adapter {adapter.callable}: {type(error).__name__}: {error}"
        ) from None
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    static = static_arguments(adapter, folder)

    def app(sample: Sample) -> Any:
        extras = {name: cell for name, cell in sample.extras.items() if takes_all or name in parameters}
        reply = function(**{"question": sample.question, **static, **extras})
        return asyncio.run(reply) if inspect.iscoroutine(reply) else reply

    return app


def _call_endpoint(adapter: AppAdapter, sample: Sample) -> dict[str, Any]:
    body = {**adapter.request_template, "question": sample.question, **adapter.static_kwargs, **sample.extras}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(
        adapter.endpoint, json.dumps(body).encode(), headers, method=adapter.method.upper()
    )
    with urllib.request.urlopen(request, timeout=adapter.timeout_seconds) as response:
        if len(content := response.read(MAX_RESPONSE_BYTES + 1)) > MAX_RESPONSE_BYTES:
            raise ValueError(f"the response has more than {MAX_RESPONSE_BYTES:,} bytes")
    reply = json.loads(content)
    return {name: reply[adapter.response_mapping.get(name, name)] for name in ("answer", "contexts")} | {
        "raw_response": reply
    }
