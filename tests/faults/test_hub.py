"""A hub that refuses or cannot be reached. Its client reads its settings once, so each case is a process."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.banks import line, study_of
from tests.support.studies import ROOT, edit_json

FILES = ("config.json", "model.safetensors")
GATED = {"X-Error-Code": "GatedRepo", "X-Error-Message": "Access to this model is restricted."}
NARROW_TOKEN = {
    "X-Error-Message": "Please enable access to public gated repositories in your token settings."
}


class Handler(BaseHTTPRequestHandler):
    """Like the hub, it lists a gated model's files and refuses only their content."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        status, headers = (200, {}) if self.path.startswith("/api/") else self.server.refusal
        listing = {"id": "lab/model", "sha": "a" * 40, "siblings": [{"rfilename": name} for name in FILES]}
        tree = [{"type": "file", "path": name, "size": 2, "oid": "b" * 40} for name in FILES]
        body = json.dumps(tree if "/tree/" in self.path else listing).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def refusal_to_bind(folder, port, **settings):
    study = study_of(folder, [line("json")])
    edit_json(study.protocol_path, lambda protocol: protocol["arms"][0].update(model="lab/model"))
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
    settings |= {"HF_HOME": str(folder / "cache"), "HF_ENDPOINT": f"http://127.0.0.1:{port}", "NO_PROXY": "*"}
    command = [sys.executable, "-m", "pibench", "bind", "--study", folder]
    done = subprocess.run(command, cwd=ROOT, env=kept | settings, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr, study.bindings_path.exists()) == (2, False, False)
    return done.stderr


@pytest.mark.parametrize("status", [401, 403])
def test_a_gated_model_says_how_to_get_access(hub, tmp_path, status):
    hub.refusal = status, GATED
    assert "it is gated. Accept its terms" in refusal_to_bind(tmp_path, hub.server_port)


def test_a_hub_that_refuses_the_token_is_not_called_unreachable(hub, tmp_path):
    hub.refusal = 403, NARROW_TOKEN
    assert "cannot be reached" not in refusal_to_bind(tmp_path, hub.server_port)


@pytest.mark.parametrize("offline", ["0", "1"])
def test_with_no_network_and_no_cache_the_model_and_the_cause_are_named(tmp_path, offline):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as closed:
        port = closed.server_port
    printed = refusal_to_bind(tmp_path, port, HF_HUB_OFFLINE=offline)
    assert "lab/model" in printed and "not in the cache" in printed
