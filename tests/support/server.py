"""A loopback server that speaks OpenAI's, Anthropic's, Gemini's and Ollama's protocols from one script."""

import base64
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pibench.backends.services import dispatch
from tests.support.judge import vector

SERVICES = ("openai", "vllm", "ollama", "claude", "gemini")
KEY = "sk-dummy-0123456789"
CONTEXT_CHARACTERS = 12_000


@dataclass
class Seen:
    """A request, whatever its protocol. `turns` are (role, text)."""

    turns: list
    images: list
    limit: int
    settings: dict
    body: dict
    headers: str

    @property
    def text(self):
        return self.turns[-1][1]


@dataclass
class Say:
    text: str
    finish: str = "stop"


@dataclass
class Fail:
    """With the status 0, the connection is dropped. Bytes are sent as they are."""

    status: int
    message: str | bytes = "try later"
    headers: dict = field(default_factory=dict)


def _parts(content):
    return [{"text": content}] if isinstance(content, str) else content


def _seen(protocol, body, headers):
    images, turns = [], []
    if protocol == "gemini":
        messages = (
            [{"role": "system", **body["systemInstruction"]} | {"role": "system"}]
            if "systemInstruction" in body
            else []
        )
        messages = [{"role": one["role"], "content": one["parts"]} for one in messages + body["contents"]]
    else:
        messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
        messages += body["messages"]
    for message in messages:
        parts = _parts(message["content"])
        turns.append(
            (message["role"].replace("model", "assistant"), "".join(one.get("text", "") for one in parts))
        )
        images += message.get("images", [])
        images += [one["image_url"]["url"].partition(",")[2] for one in parts if "image_url" in one]
        images += [one[key]["data"] for one in parts for key in ("source", "inlineData") if key in one]
    options = body.get("generationConfig") or body.get("options") or body
    limit = next(
        options[name]
        for name in ("max_tokens", "max_completion_tokens", "maxOutputTokens", "num_predict")
        if name in options
    )
    settings = {name: options[name] for name in ("temperature", "seed") if name in options}
    return Seen(turns, list(map(base64.urlsafe_b64decode, images)), limit, settings, body, str(headers))


def _reply(protocol, say, fingerprint):
    refused = say.finish == "refused"
    if protocol == "openai":
        message = {
            "role": "assistant",
            "content": None if refused else say.text,
            "refusal": say.text if refused else None,
        }
        choice = {"index": 0, "message": message, "finish_reason": "stop" if refused else say.finish}
        usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
        return {"model": "m-2027", "system_fingerprint": fingerprint, "choices": [choice], "usage": usage}
    if protocol == "claude":
        reason = {"stop": "end_turn", "length": "max_tokens", "refused": "refusal"}.get(
            say.finish, say.finish
        )
        content = [{"type": "text", "text": say.text}] if say.text else []
        usage = {"input_tokens": 8, "cache_read_input_tokens": 3, "output_tokens": 7}
        return {
            "type": "message",
            "model": "m-2027",
            "content": content,
            "stop_reason": reason,
            "usage": usage,
        }
    if protocol == "gemini":
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "refused": "SAFETY"}.get(say.finish, "OTHER")
        content = {"content": {"role": "model", "parts": [{"text": say.text}]}} if say.text else {}
        usage = {"promptTokenCount": 11, "candidatesTokenCount": 5, "thoughtsTokenCount": 2}
        return {
            "modelVersion": "m-2027",
            "candidates": [{"finishReason": reason, **content}],
            "usageMetadata": usage,
        }
    message = {"role": "assistant", "content": say.text}
    return {
        "model": "m-2027",
        "message": message,
        "done_reason": say.finish,
        "prompt_eval_count": 11,
        "eval_count": 7,
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _send(self, status, content, headers=()):
        payload = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(payload),
            **dict(headers),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def do_GET(self):
        weights = self.server.weights
        models = [{"id": name, "root": f"/home/someone/{weights}"} for name in ("m", "n")]
        self._send(
            200, {"data": models, "models": [{"model": f"{name}:latest", "digest": weights} for name in "mn"]}
        )

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            facts = {"general.architecture": "x", "x.context_length": CONTEXT_CHARACTERS // 2}
            return self._send(200, {"model_info": facts, "capabilities": server.capabilities})
        if self.path.endswith(("/embeddings", "/api/embed")):
            server.embedded += 1
            time.sleep(server.embedding_seconds)
            vectors = list(map(vector, [body["input"]] if isinstance(body["input"], str) else body["input"]))
            entries = [{"index": at, "embedding": one} for at, one in enumerate(vectors)]
            return self._send(200, {"data": entries, "embeddings": vectors})
        ends = {
            "/completions": "openai",
            "/messages": "claude",
            ":generateContent": "gemini",
            "/api/chat": "ollama",
        }
        protocol = next(name for end, name in ends.items() if self.path.endswith(end))
        seen = _seen(protocol, body, self.headers)
        cuts = protocol == "ollama" and (server.cuts_prompts or body.get("truncate", True))
        if len(seen.text) > CONTEXT_CHARACTERS and not cuts:
            outcome = Fail(400, "the input exceeds the context length")
        else:
            server.seen.append(seen)
            outcome = server.script(seen)
        if isinstance(outcome, Say):
            return self._send(200, _reply(protocol, outcome, server.fingerprint))
        if not outcome.status:
            self.close_connection = True
            return None
        raw = isinstance(outcome.message, bytes)
        error = outcome.message if raw else {"error": {"code": outcome.status, "message": outcome.message}}
        return self._send(outcome.status, error, outcome.headers)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.seen = lambda seen: Say(f"You said {seen.text}"), []
        self.embedded, self.embedding_seconds = 0, 0.0
        self.weights, self.fingerprint = "weights-1", "fp_1"
        self.capabilities, self.cuts_prompts = ["completion", "vision"], False

    def handle_error(self, *_):
        """A client that has timed out has closed its connection."""


@pytest.fixture
def server(monkeypatch):
    """Every backend is pointed at it, with a dummy key, and waits only briefly between tries."""
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{running.server_port}"
        for name in ("OPENAI_BASE_URL", "VLLM_BASE_URL"):
            monkeypatch.setenv(name, f"{url}/v1")
        for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"):
            monkeypatch.setenv(name, url)
        for name in ("OPENAI", "VLLM", "ANTHROPIC", "GOOGLE", "OLLAMA"):
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
        monkeypatch.setattr(dispatch, "FIRST_WAIT_SECONDS", 0.001)
        yield running
        running.shutdown()
