"""Models behind a server. docs/architecture.md says how to add a service."""

import os
from importlib import import_module
from urllib.parse import urlsplit

from attrs import frozen

from pibench import digests
from pibench.backends.services.calls import Connection, Service
from pibench.errors import BadInput
from pibench.extras import require
from pibench.records import Numerics

# Raise this with any change to what is sent to a service.
VERSION = 1
DEFAULT_TIMEOUT = 600.0


@frozen
class _Provider:
    """`service` is MODULE.CLASS in this package. Addresses and keys come from the environment alone: a
    stranger's study must not be able to send your key elsewhere."""

    service: str
    sdk: str
    url_variable: str
    default_url: str
    key_variables: tuple[str, ...]


_PROVIDERS = {
    "openai": _Provider(
        "openai.OpenAi", "openai", "OPENAI_BASE_URL", "https://api.openai.com/v1", ("OPENAI_API_KEY",)
    ),
    "vllm": _Provider(
        "openai.Vllm", "openai", "VLLM_BASE_URL", "http://127.0.0.1:8000/v1", ("VLLM_API_KEY",)
    ),
    "ollama": _Provider(
        "ollama.Ollama", "ollama", "OLLAMA_HOST", "http://127.0.0.1:11434", ("OLLAMA_API_KEY",)
    ),
    "claude": _Provider(
        "claude.Claude",
        "anthropic",
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
    ),
    "gemini": _Provider(
        "gemini.Gemini",
        "google.genai",
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
}


def _url(backend: str) -> str:
    provider = _PROVIDERS[backend]
    return (os.getenv(provider.url_variable, "").strip() or provider.default_url).rstrip("/")


def numerics_of(backend: str) -> Numerics:
    """Two servers may answer to one model name. An address can hold a secret, so only its digest is kept."""
    url = _url(backend)
    if url == _PROVIDERS[backend].default_url:
        return Numerics(backend, VERSION, {"server": url})
    place = urlsplit(url if "//" in url else f"//{url}")
    return Numerics(
        backend, VERSION, {"server": digests.of_value([place.netloc.rpartition("@")[2], place.path])[:16]}
    )


def connect(backend: str, model: str, timeout: float | None = None) -> Service:
    provider, url = _PROVIDERS[backend], _url(backend)
    require(provider.sdk, backend)
    key = next(filter(None, (os.getenv(name, "").strip() for name in provider.key_variables)), "")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{provider.key_variables[0]} holds a character that no key has. Copy it again.")
    hosted = url == provider.default_url and url.startswith("https:")
    if hosted and not key:
        raise BadInput(f"The {backend} backend needs a key. Set {' or '.join(provider.key_variables)}.")
    module, _, name = provider.service.partition(".")
    kind = getattr(import_module(f"{__name__}.{module}"), name)
    service: Service = kind(Connection(backend, model, url, key, hosted, timeout or DEFAULT_TIMEOUT))
    return service
