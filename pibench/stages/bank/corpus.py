"""A set of PDFs, parsed: the first step of a build."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from attrs import frozen

from pibench import digests, pdf, progress, storage, tables
from pibench.errors import BadInput
from pibench.extras import require
from pibench.stages.bank.chunks import Chunk, Document, document_of
from pibench.stages.bank.config import Provider


@frozen
class Failure:
    """With a `page`, the rest of the document was used."""

    file_path: str
    error: str
    page: int | None = None


@frozen
class Corpus:
    documents: list[Document]
    failures: list[Failure]

    @property
    def chunks(self) -> list[Chunk]:
        return [chunk for document in self.documents for chunk in document.chunks]

    @property
    def failed_files(self) -> list[str]:
        return [f"{one.file_path}: {one.error}" for one in self.failures if one.page is None]

    def files(self) -> dict[str, bytes]:
        rows = (
            [one.file_path, f"page {one.page}: {one.error}" if one.page else one.error]
            for one in self.failures
        )
        return {
            "documents.jsonl": storage.lines_bytes(one.record for one in self.documents),
            "semantic_blocks.jsonl": storage.lines_bytes(
                block for one in self.documents for block in one.blocks
            ),
            "source_chunks.jsonl": storage.lines_bytes(self.chunks),
            "parse_failures.csv": tables.table_bytes(".csv", ["file_path", "error"], rows),
        }


def find_pdfs(path: Path, pattern: str = "*.pdf") -> list[Path]:
    """`.pdf` in a pattern matches `.PDF` too."""
    if path.is_file():
        return [path]
    if not pattern or PurePath(pattern).is_absolute():
        raise BadInput(f"The glob must be a pattern below the input folder. Found {pattern!r}.")
    found = sorted(
        one
        for one in path.glob(pattern.replace(".pdf", ".[pP][dD][fF]"))
        if one.is_file() and one.name[0] != "."
    )
    if not found:
        raise BadInput(
            f"There is no {pattern} in {path}." if path.is_dir() else f"There is no file or folder {path}."
        )
    return found


def parse_all(paths: Sequence[Path], provider: Provider, kept: Path) -> Corpus:
    """What a service has parsed is kept in `kept`, so that it is paid for once."""
    parse = _parser(provider, kept)
    stems, seen, corpus = Counter(path.stem for path in paths), dict[str, Path](), Corpus([], [])
    with progress.bar(len(paths), "PDFs") as bar:
        for path in paths:
            try:
                if (first := seen.setdefault(digest := digests.of_file(path), path)) is not path:
                    progress.notice(f"{path} is a copy of {first}, and is left out.")
                    continue
                parsed = parse(path, digest)
            except (BadInput, OSError) as error:
                corpus.failures.append(Failure(str(path), str(error)))
                continue
            finally:
                bar.update()
            if pages := ", ".join(map(str, parsed.flawed_pages)):
                progress.notice(f"{path} has characters that cannot be read (U+FFFD). See the pages {pages}.")
            doc_id = path.stem if stems[path.stem] == 1 else f"{path.stem}-{digest[:8]}"
            corpus.documents.append(
                document_of(doc_id, path.name, parsed, {"provider": provider, "sha256": digest})
            )
            corpus.failures.extend(Failure(str(path), why, page) for page, why in parsed.skipped.items())
    for one in corpus.failures:
        progress.notice(f"Not used: {one.file_path}{f', page {one.page}' if one.page else ''}: {one.error}")
    return corpus


def _parser(provider: Provider, kept: Path) -> Callable[[Path, str], pdf.Parsed]:
    if provider == "local":
        return lambda path, _: pdf.parse(path)
    require("alibabacloud_docmind_api20220711", "aliyun")
    from pibench.stages.bank.docmind import DocMind

    service = DocMind()

    def parse(path: Path, digest: str) -> pdf.Parsed:
        if not (place := kept / f"{digests.of_value([digest, service.options])}.json").exists():
            storage.write_json(place, service(path))
        return storage.read_json(place, pdf.Parsed)

    return parse
