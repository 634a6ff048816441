"""Write a report, whole or not at all, and never over another."""

import itertools
import shutil
from pathlib import Path

import attrs
from attrs import frozen

from pibench import archives, digests, disk, folders, storage
from pibench.errors import BadInput, Mismatch
from pibench.stages.report import snapshot
from pibench.stages.report.derive import derive
from pibench.stages.report.findings import Findings
from pibench.stages.report.manifest import MANIFEST, Manifest, engines_of, installed_versions
from pibench.stages.report.methods import methods
from pibench.stages.report.redact import redacted_copy
from pibench.stages.report.results import Results, results_of
from pibench.stages.report.sections import summary
from pibench.stages.score import Scores, score
from pibench.stages.setups import require_current
from pibench.study import Study
from pibench.study.events import now
from pibench.wording import one_line

ARCHIVE_FOLDER = "report"


@frozen(kw_only=True)
class Frozen:
    """A finished report. `methods` ends with the seal, which no file in the report can hold."""

    path: Path
    archive: Path
    seal: str
    results_digest: str
    verdicts: list[str]
    warnings: list[str]
    methods: str


def report(
    study: Study, out: Path | None = None, redact: bool | None = None, scores: Scores | None = None
) -> Frozen:
    """Unless told otherwise, a private study's report is redacted. Give `scores` if they are at hand."""
    study.require_locked()
    require_current(study)
    if out is not None:
        _require_free(study, out)
    with folders.exclusive(study.runs):
        scores = scores or score(study)
        results = results_of(study, scores)
        _note_comparison(study, results.digest, scores.seconds)
        if not (study.protocol.private if redact is None else redact):
            return _freeze(study, scores, results, out or _fresh_path(study, results.digest))
        with folders.scratch(study.runs) as folder:
            copy = redacted_copy(study, scores, folder)
            results = results_of(copy, scores := score(copy))
            timed = storage.read_json(snapshot.scoring_path(study), snapshot.Scoring)
            storage.write_json(
                snapshot.scoring_path(copy), attrs.evolve(timed, results_digest=results.digest)
            )
            return _freeze(copy, scores, results, out or _fresh_path(study, results.digest))


def _freeze(study: Study, scores: Scores, results: Results, path: Path) -> Frozen:
    path = path.resolve()
    with folders.scratch(path.parent) as scratch:
        tree, archive = scratch / "tree", scratch / "archive"
        findings = _copy(study, scores, results, tree)
        names = sorted(_seal(findings, tree))
        with disk.replacing(archive) as file:
            archives.write(file, {f"{ARCHIVE_FOLDER}/{name}": tree / name for name in names})
        made = _describe(findings, path, digests.of_file(tree / MANIFEST))
        tree.rename(path)
        try:
            archive.rename(made.archive)
        except BaseException:  # A folder without its archive would stand in the way of the next attempt.
            shutil.rmtree(path)
            raise
    return made


def _archive_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.zip")


def _taken(path: Path) -> list[Path]:
    in_use = path.exists() and (not path.is_dir() or any(path.iterdir()))
    return [path] * in_use + [_archive_of(path)] * _archive_of(path).exists()


def _require_free(study: Study, out: Path) -> None:
    out = out.resolve()
    if taken := _taken(out):
        advice = "Name another folder with --out, or move these away:"
        raise BadInput(f"A report is never written over anything. {advice}", map(str, taken))
    for folder in (study.root / "data", study.audits, study.reviews):
        if out.is_relative_to(folder.resolve()):
            raise BadInput(f"{out} lies in {folder}, which reports copy. Name another folder with --out.")


def _fresh_path(study: Study, digest: str) -> Path:
    name = f"{now().replace('-', '').replace(':', '')}-{digest[:8]}"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(study.reports / name for name in names if not _taken(study.reports / name))


def _note_comparison(study: Study, digest: str, seconds: float) -> None:
    """Reporting again with nothing new changes no file, and so gives the same seal."""
    study.log_once(study.comparison_event, f"results digest {digest}")
    path = snapshot.scoring_path(study)
    if not path.exists() or storage.read_json(path, snapshot.Scoring).results_digest != digest:
        storage.write_json(path, snapshot.Scoring(results_digest=digest, seconds=seconds))


def _copy(study: Study, scores: Scores, results: Results, tree: Path) -> Findings:
    contents = snapshot.contents(study, scores)
    for name, content in contents.items():
        snapshot.write(study, content, tree / name)
    inputs = digests.of_files(tree, (tree / name for name in contents if (tree / name).exists()))
    expected = {name: snapshot.digest_of(content) for name, content in contents.items()}
    if changes := digests.differences(expected, inputs):
        raise Mismatch("Files differ from those that the study ran with. Restore them.", changes)
    copy = Study(tree / snapshot.FOLDER)
    copy.require_locked()
    return Findings(copy, scores, results, installed_versions(engines_of(scores)), inputs)


def _seal(findings: Findings, tree: Path) -> list[str]:
    """Write the derived files and the manifest. Returns the names of all files."""
    files = dict(findings.inputs)
    for name, content in derive(findings, {}):
        disk.write(tree / name, content)
        files[name] = digests.of_bytes(content)
    manifest = Manifest(
        results_digest=findings.results.digest, versions=findings.versions, files=dict(sorted(files.items()))
    )
    storage.write_json(tree / MANIFEST, manifest)
    return [*files, MANIFEST]


def _describe(findings: Findings, path: Path, seal: str) -> Frozen:
    return Frozen(
        path=path,
        archive=_archive_of(path),
        seal=seal,
        results_digest=findings.results.digest,
        verdicts=[one_line(f"{one.lead} {one.text}") for one in summary.verdicts(findings)],
        warnings=[one_line(one.text) for one in summary.warnings(findings)],
        methods=f"{methods(findings)} The report's seal, which `pibench check` verifies, is {seal}.",
    )
