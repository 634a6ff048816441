"""Alibaba's Document Mind as the parser."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from alibabacloud_docmind_api20220711 import client, models
from alibabacloud_tea_openapi.models import Config
from darabonba.runtime import RuntimeOptions

from pibench.errors import BadInput
from pibench.pdf import Block, Parsed, doi_in
from pibench.stages.settings import seconds_in

MAX_BYTES = 150_000_000
_MOST_LAYOUTS_A_CALL = 3000
_TRIES = 4
_DONE, _FAILED = ("success", "succeeded", "finished"), ("fail", "failed", "error")
_RUNNING_TEXT = (
    "head",
    "foot",
    "header",
    "footer",
    "page",
    "page_number",
    "head_pagenum",
    "foot_pagenum",
    "head_image",
    "foot_image",
)


class DocMind:
    def __init__(self) -> None:
        self._keys = [os.getenv(f"ALIBABA_ACCESS_KEY_{part}", "").strip() for part in ("ID", "SECRET")]
        if not all(self._keys):
            raise BadInput("aliyun_docmind needs ALIBABA_ACCESS_KEY_ID and ALIBABA_ACCESS_KEY_SECRET.")
        endpoint = os.getenv("ALIBABA_ENDPOINT") or "docmind-api.cn-hangzhou.aliyuncs.com"
        scheme, _, host = endpoint.rstrip("/").rpartition("://")
        self._client = client.Client(
            Config(
                access_key_id=self._keys[0],
                access_key_secret=self._keys[1],
                endpoint=host,
                protocol=scheme or "https",
            )
        )
        if scheme == "http":
            # Alibaba authorises an upload on another host, and a stand-in does that itself. The SDK
            # ignores this setting in its Config.
            self._client._open_platform_endpoint = host
        self._pause = seconds_in("ALIYUN_PARSE_POLL_INTERVAL_SECONDS") or 5
        self._patience = seconds_in("ALIYUN_PARSE_TIMEOUT_SECONDS") or 600
        self._step = max(min(int(seconds_in("ALIYUN_PARSE_LAYOUT_STEP_SIZE") or 50), _MOST_LAYOUTS_A_CALL), 1)
        enhanced = os.getenv("ALIYUN_LLM_ENHANCEMENT", "").strip().lower() in ("1", "true", "yes", "on")
        self.options = {
            "llm_enhancement": enhanced,
            "enhancement_mode": os.getenv("ALIYUN_ENHANCEMENT_MODE") or "balanced",
        }

    def __call__(self, path: Path) -> Parsed:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"it has more than {MAX_BYTES:,} bytes, which is Document Mind's limit")
        with path.open("rb") as file:
            request = models.SubmitDocParserJobAdvanceRequest(
                file_url_object=file, file_name=path.name, file_name_extension="pdf", **self.options
            )
            runtime = RuntimeOptions(read_timeout=round(1000 * self._patience))
            # Only once: a second job would be charged too.
            job = self._data(lambda: self._client.submit_doc_parser_job_advance(request, runtime), tries=1).id
        self._wait_for(job)
        layouts = list(self._layouts(job))
        if not (blocks := [block for number, one in enumerate(layouts, 1) if (block := _block(number, one))]):
            raise BadInput("Document Mind found no text in it")
        opening = (_text(one) for one in layouts if _pages(one)[0] == 1)
        return Parsed(
            blocks=blocks,
            pages=max(block.page_end for block in blocks),
            doi=next(filter(None, map(doi_in, opening)), None),
        )

    def _data(self, call: Callable[[], Any], tries: int = _TRIES) -> Any:
        for attempt in range(tries):
            time.sleep(self._pause * attempt)
            try:
                body = call().body
                if body.data is not None:
                    return body.data
                reason = f"{body.code}: {body.message}"
            except Exception as error:  # The SDK's errors have no common base.
                reason = str(getattr(error, "message", None) or error)
        for key in self._keys:
            reason = reason.replace(key, "[key]")
        raise BadInput(f"Document Mind failed: {' '.join(reason.split())[:300]}")

    def _wait_for(self, job: str) -> None:
        deadline, request = time.monotonic() + self._patience, models.QueryDocParserStatusRequest(id=job)
        while (
            status := str(self._data(lambda: self._client.query_doc_parser_status(request)).status).lower()
        ) not in _DONE:
            if status in _FAILED:
                raise BadInput(f"Document Mind could not parse it (job {job})")
            if time.monotonic() > deadline:
                raise BadInput(f"Document Mind had not finished after {self._patience:g} seconds (job {job})")
            time.sleep(self._pause)

    def _layouts(self, job: str) -> Iterator[dict[str, Any]]:
        request = models.GetDocParserResultRequest(id=job, layout_num=0, layout_step_size=self._step)
        while True:
            yield from (
                some := self._data(lambda: self._client.get_doc_parser_result(request)).get("layouts") or []
            )
            if len(some) < self._step:
                return
            request.layout_num += len(some)


def _pages(layout: dict[str, Any]) -> list[int]:
    """Clients disagree: `pageNum` counts from 0 and may be a list, and `page` counts from 1."""
    if (numbers := layout.get("pageNum")) in (None, []):
        return [int(layout.get("page") or 1)]
    return [int(one) + 1 for one in (numbers if isinstance(numbers, list) else [numbers])]


def _text(layout: dict[str, Any]) -> str:
    rows = "\n".join(" | ".join(map(str, row)) for row in layout.get("rows") or ())
    table = layout.get("type") == "table" and (layout.get("markdownContent") or rows)
    return str(table or layout.get("text") or "").strip()


def _block(number: int, layout: dict[str, Any]) -> Block | None:
    kind, pages = layout.get("type"), _pages(layout)
    if (
        not (text := _text(layout))
        or kind in _RUNNING_TEXT
        or layout.get("subType") in ("page_header", "page_footer")
    ):
        return None
    heading = kind in ("title", "heading")
    return Block(
        id=str(layout.get("uniqueId") or f"layout-{number}"),
        kind="heading" if heading else "table" if kind == "table" else "paragraph",
        text=text,
        page_start=min(pages),
        page_end=max(pages),
        level=(int(layout.get("level") or 0) + (kind == "title") or 1) * heading,
    )
