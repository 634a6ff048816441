"""`bank parse` and `bank build`."""

from collections.abc import Sequence
from pathlib import Path

import attrs
from attrs import frozen

from pibench import disk, folders, progress, storage
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Incomplete
from pibench.stages import settings
from pibench.stages.bank import sheet
from pibench.stages.bank.chunks import digests_by_document
from pibench.stages.bank.config import FailureMode, Job, Provider, failure_mode, read_job
from pibench.stages.bank.corpus import Corpus, find_pdfs, parse_all
from pibench.stages.bank.drafts import draft
from pibench.stages.named_model import Model, arm_named

_DRAFT = "dataset_draft.csv"
_LATEST = ("source_chunks.jsonl", _DRAFT, "metadata.json")


@frozen(kw_only=True)
class Built:
    """`kept` counts the bank's rows that a person had edited or added."""

    documents: int
    chunks: int
    failures: int
    drafts: int
    set_aside: int
    kept: int
    bank: Path
    path: Path


def parse(paths: Sequence[Path], out: Path, provider: Provider, mode: FailureMode | None) -> Corpus:
    """Writes what could be parsed even when something could not."""
    settings.load_dotenv()
    mode = mode or failure_mode()
    corpus = parse_all([one for path in paths for one in find_pdfs(path)], provider, out / "journal")
    for name, content in corpus.files().items():
        disk.write(out / name, content)
    if not corpus.documents or (corpus.failed_files and mode == "fail"):
        raise Incomplete(f"Some files could not be parsed. The rest are in {out}.", corpus.failed_files)
    return corpus


def build(path: Path, tuning: Tuning) -> Built:
    settings.load_dotenv()
    job, folder, run_id = read_job(path), path.parent, folders.timestamp()
    artifacts, bank = folder / job.output.artifact_dir, folder / job.output.dataset_path
    tuning = attrs.evolve(tuning, timeout=tuning.timeout or settings.seconds_in("OPENAI_TIMEOUT_SECONDS"))
    paths = find_pdfs(folder / job.input.path, job.input.glob)[: job.runtime.max_documents]
    with folders.exclusive(artifacts):
        # Faults in the bank or the model's name show before a parser is paid.
        sheet.rows_bytes(sheet.read_rows(bank), bank.suffix)
        model = Model(arm_named(job.generation.model, folder), artifacts / "journal", tuning)
        corpus = parse_all(paths, job.parser.provider, artifacts / "journal")
        stopped = bool(corpus.failed_files) and job.parser.failure_mode == "fail"
        drafts, set_aside = ([], []) if stopped else draft(job, corpus.chunks, model)
        files = _files(job, run_id, corpus, drafts, set_aside)
        folders.write_folder(
            artifacts / run_id,
            files | ({f"previous_{bank.name}": bank.read_bytes()} if bank.exists() else {}),
        )
        if stopped:
            raise BadInput(
                "The bank is as it was. Remove these files, or set the parser's failure_mode to skip:",
                corpus.failed_files,
            )
        if not drafts:
            raise Incomplete(
                f"No question could be drafted, so the bank is as it was. See {artifacts / run_id}."
            )
        # Read only now, since someone may have saved it while the model worked.
        rows, edited = sheet.merged(
            sheet.read_rows(bank), sheet.read_rows(artifacts / "latest" / _DRAFT), drafts
        )
        disk.write(bank, sheet.rows_bytes(rows, bank.suffix))
        for name in _LATEST:
            disk.write(artifacts / "latest" / name, files[name])
    _name_outdated(edited, corpus)
    return Built(
        documents=len(corpus.documents),
        chunks=len(corpus.chunks),
        failures=len(corpus.failures),
        drafts=len(drafts),
        set_aside=len(set_aside),
        kept=len(edited),
        bank=bank.resolve(),
        path=(artifacts / run_id).resolve(),
    )


def _files(
    job: Job, run_id: str, corpus: Corpus, drafts: Sequence[sheet.Row], set_aside: Sequence[sheet.Row]
) -> dict[str, bytes]:
    stats = {"documents_processed": len(corpus.documents), "draft_samples": len(drafts)}
    stats |= {"parse_failures": len(corpus.failures), "set_aside": len(set_aside)}
    return corpus.files() | {
        _DRAFT: sheet.rows_bytes(drafts),
        "set_aside.csv": sheet.rows_bytes(set_aside, first=["reason"]),
        "metadata.json": storage.json_bytes({"format": 1, "run_id": run_id, "job": job, "stats": stats}),
    }


def _name_outdated(edited: Sequence[sheet.Row], corpus: Corpus) -> None:
    builds = digests_by_document(corpus.chunks)
    for row in edited:
        current = row.get("chunks_sha256", "") in ("", builds.get(row.get("doc_id", "")))
        if not current and row.get("review_status") != "rejected":
            progress.notice(
                f"{row.get('sample_id')} is kept, but its document's chunks have changed. "
                "Check its source_chunk_ids, then empty its chunks_sha256."
            )
