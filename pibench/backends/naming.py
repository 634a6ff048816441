"""Which backend a model's name stands for."""

import re

from pibench.study.protocol import BackendName

_BACKENDS: dict[str, BackendName] = {
    r"mlx-community/.+": "mlx",
    r"ft:.+": "openai",  # How OpenAI names a fine-tune.
    r".+:.+": "ollama",
    r"claude-[^/]+": "claude",
    r"(gpt-|chatgpt-|o\d|text-embedding-(3|ada))[^/]*": "openai",
    r"gemini-[^/]+": "gemini",
    r"[^/]+/[^/]+": "huggingface",
}


def backend_of(model: str) -> BackendName | None:
    return next((backend for pattern, backend in _BACKENDS.items() if re.fullmatch(pattern, model)), None)
