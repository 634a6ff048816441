"""Alibaba's SDK against a loopback server.

Only its upload, which is always HTTPS to a bucket's host, is replaced.
"""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

client = pytest.importorskip(
    "alibabacloud_docmind_api20220711.client", reason="needs the aliyun extra, which `nox -s tests` adds"
)

SECRET = "dummy-secret-0123"
LAYOUTS = [
    {"type": "head", "text": "Journal, doi:10.5555/own.", "pageNum": 0},
    {"type": "title", "text": "Methods", "level": 0, "pageNum": [0]},
    {"type": "text", "text": "We fired the discs.", "pageNum": [0, 1], "uniqueId": "u3"},
    {"type": "table", "text": "", "markdownContent": "|a|b|\n|1|2|", "pageNum": 1},
    {"type": "heading", "text": "Results", "level": 1, "page": 3},
    {"type": "table", "rows": [["c", 3]], "page": 3},
]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        action, server = self.headers["x-acs-action"] or query["Action"], self.server
        server.calls.append((action, query))
        status, body = (
            200,
            {"Bucket": "b", "Endpoint": "localhost", "ObjectKey": "k", "Data": {"Id": "job-1"}},
        )
        if action == "QueryDocParserStatus":
            state = server.states.pop(0) if len(server.states) > 1 else server.states[0]
            status, body = (
                (503, {"Code": "Busy", "Message": f"no {SECRET}"})
                if state == 503
                else (200, {"Data": {"Status": state}})
            )
        if action == "GetDocParserResult":
            body = {"Data": {"layouts": LAYOUTS[int(query["LayoutNum"]) :][: int(query["LayoutStepSize"])]}}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST


@pytest.fixture
def service(desk, monkeypatch):
    """No other host can be looked up, should the SDK try one."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        resolve = socket.getaddrinfo
        monkeypatch.setattr(
            socket, "getaddrinfo", lambda host, *a, **k: resolve({"127.0.0.1": host}[host], *a, **k)
        )
        server.calls, server.uploads, server.states = [], [], ["Init", 503, "Processing", "success"]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(
            client.Client,
            "_post_ossobject",
            lambda _, bucket, form, runtime: server.uploads.append(form["file"].content.read()),
        )
        os.environ.update(
            ALIBABA_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
            ALIBABA_ACCESS_KEY_ID="dummy-id",
            ALIBABA_ACCESS_KEY_SECRET=SECRET,
            ALIBABA_CLOUD_ECS_METADATA_DISABLED="true",
            ALIYUN_PARSE_POLL_INTERVAL_SECONDS="0.01",
            ALIYUN_PARSE_TIMEOUT_SECONDS="2",
            ALIYUN_PARSE_LAYOUT_STEP_SIZE="3",
        )
        yield server
        server.shutdown()


PARSE = ("bank", "parse", "pdfs", "--provider", "aliyun_docmind", "--out", "out")


def test_it_uploads_polls_and_pages_once_and_reads_both_known_layouts(desk, service):
    desk.run(*PARSE)
    desk.run(*PARSE)
    assert service.uploads == [Path("pdfs/sample.pdf").read_bytes()]
    assert [query["LayoutNum"] for action, query in service.calls if action == "GetDocParserResult"] == [
        "0",
        "3",
        "6",
    ]
    chunks = [json.loads(line) for line in Path("out/source_chunks.jsonl").read_text().splitlines()]
    assert [
        (one["text"], one["section_path"], one["page_start"], one["page_end"], one["doi"]) for one in chunks
    ] == [
        ("We fired the discs.", "Methods", 1, 2, "10.5555/own"),
        ("|a|b|\n|1|2|", "Methods", 2, 2, "10.5555/own"),
        ("c | 3", "Results", 3, 3, "10.5555/own"),
    ]


@pytest.mark.parametrize(
    ("state", "reason"),
    [("Fail", "could not parse it"), ("Processing", "had not finished"), (503, "no [key]")],
)
def test_a_failed_or_endless_job_is_a_parse_failure(desk, service, state, reason):
    service.states = [state]
    assert reason in desk.run(*PARSE, status=1)
    assert SECRET not in Path("out/parse_failures.csv").read_text()


def test_without_keys_nothing_is_looked_up(desk, service):
    del os.environ["ALIBABA_ACCESS_KEY_SECRET"]
    assert "needs ALIBABA_ACCESS_KEY_ID" in desk.run(*PARSE, status=2)
    assert service.calls == []
