"""Every file of a report but the study's copy and the manifest. `report` writes these; `check` compares."""

import base64
from collections.abc import Iterator, Mapping
from pathlib import Path

from pibench import pages, storage
from pibench.stages.report import formats, items, sections
from pibench.stages.report.document import Forest, Table
from pibench.stages.report.findings import Findings
from pibench.stages.report.forest import draw
from pibench.stages.report.methods import methods
from pibench.stages.report.snapshot import INPUTS, Inputs

VERDICTS, RESULTS = "verdicts.jsonl", "results.json"
PAGE_ROWS = 500


def derive(findings: Findings, shown_figures: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Each file by name, causes before effects. The page shows `shown_figures` in place of its own."""
    results, protocol = findings.results, findings.study.protocol
    yield VERDICTS, results.verdicts
    yield RESULTS, _results_json(findings)
    front, back = sections.front(findings), sections.back(findings)
    images = {}
    for block in (block for section in front + back for block in section.blocks):
        if isinstance(block, Table):
            yield f"tables/{block.name}.csv", formats.csv(block)
            yield f"tables/{block.name}.tex", formats.latex(block)
        elif isinstance(block, Forest):
            yield block.file, (figure := draw(block.contrasts, findings.lock.plan.confidence))
            images[block.file] = base64.b64encode(shown_figures.get(block.file, figure)).decode()
    yield "methods.txt", f"{methods(findings)}\n".encode()
    yield "report.md", formats.markdown(protocol.title, protocol.description, front + back)
    page = pages.render(
        Path(__file__).parent / "page",
        protocol.title,
        {"items": items.overview(findings)},
        items.blocks(findings),
        description=protocol.description,
        results_digest=results.digest,
        front=front,
        back=back,
        images=images,
        page_rows=PAGE_ROWS,
    )
    yield "index.html", page
    yield INPUTS, storage.json_bytes(Inputs(files=findings.inputs))


def _results_json(findings: Findings) -> bytes:
    results, plan = findings.results, findings.lock.plan
    return storage.json_bytes(
        {
            "format": 1,
            "title": findings.study.protocol.title,
            "results_digest": results.digest,
            "unverified_arms": findings.unverified,
            "confidence": plan.confidence,
            "endpoints": plan.endpoints,
            "tests": results.analysis.tests,
            "contrasts": results.analysis.contrasts,
            "means": results.analysis.means,
            "review": results.review,
        }
    )
