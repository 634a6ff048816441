"""Are a report's files those that its manifest lists, and is that the published manifest?"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import frozen

from pibench import digests, storage
from pibench.errors import BadInput, Mismatch
from pibench.stages.check.unpack import files_in, opened
from pibench.stages.report import snapshot
from pibench.stages.report.derive import RESULTS
from pibench.stages.report.manifest import MANIFEST, Manifest
from pibench.study import Study
from pibench.study.folder import OwnScorerUse
from pibench.wording import one_line


@frozen
class Sealed:
    seal: str
    manifest: Manifest


def require_sealed(root: Path, published: str | None = None) -> Sealed:
    """Compares digests only: nothing is rescored. `root` comes from `opened`."""
    sealed = read_seal(root, published)
    if changes := seal_changes(sealed, published) + file_changes(root, sealed):
        raise Mismatch("The report was changed.", map(one_line, changes))
    return sealed


@contextmanager
def sealed_study(
    report: Path, published: str | None = None, own_scorer: OwnScorerUse = "recorded"
) -> Iterator[tuple[Study, Sealed]]:
    """The study inside a report's folder or archive, provided that no file has changed."""
    with opened(report) as root:
        sealed = require_sealed(root, published)
        if snapshot.INPUTS not in sealed.manifest.files:
            raise BadInput(f"{report} holds no study. For a run of `pibench rag`, use `check` or `compare`.")
        yield Study(root / snapshot.FOLDER, own_scorer), sealed


def read_seal(root: Path, published: str | None) -> Sealed:
    if published is not None and not re.fullmatch("[0-9a-f]{64}", _bare(published)):
        raise BadInput(f"--digest takes the report's seal, 64 hexadecimal digits. Found {published!r}.")
    path = root / MANIFEST
    if not path.is_file():
        if (root / RESULTS).exists():
            raise Mismatch("The report was changed.", [f"missing: {MANIFEST}"])
        inside = (str(one.parent) for one in sorted(root.glob(f"*/{MANIFEST}")))
        raise BadInput(
            f"This is not a report: it has no {MANIFEST}. Name a report's folder or archive.", inside
        )
    return Sealed(digests.of_file(path), storage.read_json(path, Manifest))


def _bare(published: str) -> str:
    return published.strip().lower().removeprefix("sha256:")


def seal_changes(sealed: Sealed, published: str | None) -> list[str]:
    if published is None or (expected := _bare(published)) == sealed.seal:
        return []
    if expected == sealed.manifest.results_digest:
        raise BadInput(
            "--digest was given the results digest, which does not cover every file. Give the seal."
        )
    return [f"changed: {MANIFEST} (the published seal is {expected}, found {sealed.seal})"]


def file_changes(root: Path, sealed: Sealed) -> list[str]:
    found = digests.of_files(root, (path for path in files_in(root) if path != root / MANIFEST))
    return digests.differences(sealed.manifest.files, found)
