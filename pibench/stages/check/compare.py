"""Make a report again from its own copy of the study, and compare."""

import re
from pathlib import Path
from typing import Literal

import attrs

from pibench import digests, storage
from pibench.collector import collecting_rarely
from pibench.errors import BadInput, PibenchError
from pibench.stages.check.excerpts import differing_lines
from pibench.stages.check.seal import Sealed, file_changes, read_seal, seal_changes
from pibench.stages.check.unpack import opened
from pibench.stages.rag import evidence as rag
from pibench.stages.rag import sealing
from pibench.stages.report import snapshot
from pibench.stages.report.derive import RESULTS, VERDICTS, derive
from pibench.stages.report.findings import Findings
from pibench.stages.report.manifest import MANIFEST, Manifest, Versions, engines_of, installed_versions
from pibench.stages.report.redact import differences_from
from pibench.stages.report.results import results_of
from pibench.stages.report.snapshot import INPUTS
from pibench.stages.score import score
from pibench.stages.setups import require_current
from pibench.study import Study
from pibench.wording import one_line

_SCORING = ("scorers", "tools")
_ADVICE_TO_AUTHORS = re.compile(r"(?<=\.) [^.]*`pibench [^.]*\.$")


@attrs.frozen(kw_only=True)
class Checked:
    """`unconfirmed` holds the differences that one of `other_versions` could explain.

    `scorers_not_run` are the study's own functions, whose recorded rulings were taken on trust.
    `withheld`: the report is redacted, and its outputs were not supplied.
    """

    status: Literal["intact", "changed", "other_version"]
    seal: str
    seal_published: bool
    results_digest: str
    files: int
    rescored: int
    changes: list[str]
    unconfirmed: list[str]
    other_versions: list[str]
    scorers_not_run: list[str]
    withheld: bool


@collecting_rarely()
def check(
    path: str | Path,
    published: str | None = None,
    *,
    run_scorer: bool = False,
    data: str | Path | None = None,
) -> Checked:
    """Verify a report's folder or archive. Only `run_scorer` lets any code in it run.

    `data` is the private study behind a redacted report.
    """
    with opened(Path(path)) as root:
        sealed = read_seal(root, published)
        unpublished = seal_changes(sealed, published)
        remake = _Remake(root, sealed)
        remake.changes += file_changes(root, sealed)
        if not remake.changes and rag.FACTS in sealed.manifest.files:
            remake.run_rag()
        elif not remake.changes:
            remake.run(run_scorer)
        if data is not None and not remake.changes:
            remake.rescore_withheld(Study(Path(data)))
    changes = unpublished + remake.changes
    return Checked(
        status="changed" if changes else "other_version" if remake.unconfirmed else "intact",
        seal=sealed.seal,
        seal_published=published is not None and not unpublished,
        results_digest=one_line(sealed.manifest.results_digest),
        files=len(sealed.manifest.files),
        rescored=remake.rescored,
        changes=[one_line(line) for line in changes],
        unconfirmed=[one_line(line) for line in remake.unconfirmed],
        other_versions=[one_line(line) for line in remake.other_versions.values()],
        scorers_not_run=[one_line(name) for name in remake.scorers_not_run],
        withheld=remake.redacted is not None and data is None,
    )


def _other_versions(sealed: Versions) -> dict[str, str]:
    theirs, ours = attrs.asdict(sealed), attrs.asdict(installed_versions(sealed.numerics))
    return {
        part: f"{part}: made with {theirs[part]}, installed is {ours[part]}"
        for part in theirs
        if theirs[part] != ours[part]
    }


def _makers(name: str) -> tuple[str, ...]:
    """The versioned parts on which a file's bytes depend."""
    if name in (VERDICTS, INPUTS) or _is_input(name):
        return _SCORING
    if name == RESULTS:
        return (*_SCORING, "statistics")
    return (*_SCORING, "statistics", "renderer", *(["matplotlib"] if _is_figure(name) else []))


def _is_input(name: str) -> bool:
    return name.startswith(f"{snapshot.FOLDER}/")


def _is_figure(name: str) -> bool:
    return name.endswith(".svg")


class _Remake:
    """For a report whose files match its manifest."""

    def __init__(self, root: Path, sealed: Sealed) -> None:
        self._root, self._sealed, self._listed = root, sealed, sealed.manifest.files
        self._explained = False
        self.other_versions = _other_versions(sealed.manifest.versions)
        self.rescored = 0
        self.changes: list[str] = []
        self.unconfirmed: list[str] = []
        self.scorers_not_run: list[str] = []
        self.redacted: Findings | None = None

    def run(self, run_scorer: bool) -> None:
        # Until rescoring begins, only a file that this version cannot read may be another version's doing.
        makers: tuple[str, ...] = ()
        try:
            self._compare_inputs()
            study = Study(self._root / snapshot.FOLDER, "rerun" if run_scorer else "recorded")
            if not run_scorer:
                self.scorers_not_run = [task.scorer for task in study.protocol.tasks.values() if task.scorer]
            study.require_locked()
            require_current(study)
            makers = _makers(RESULTS)
            self._compare(findings := self._findings(study))
            self.redacted = findings if study.protocol.redacted else None
        except PibenchError as error:
            makers += ("pibench",) if isinstance(error, BadInput) else ()
            cause = _ADVICE_TO_AUTHORS.sub("", error.message)
            lines = [f"cannot be recomputed: {cause}", *(f"  {line}" for line in error.problems)]
            self._note(makers, [line.replace(f"{self._root}/", "") for line in lines])

    def run_rag(self) -> None:
        theirs = self._sealed.manifest.versions.tools
        other = {"tools": f"made with {theirs}, installed is {sealing.TOOLS}"}
        self.other_versions = other if theirs != sealing.TOOLS else {}
        try:
            scores, changes = sealing.remade(self._root, self._sealed.manifest)
            self.rescored = len(scores.samples)
        except PibenchError as error:
            changes = [f"cannot be recomputed: {error.message}", *error.problems]
        self._note(("tools",), changes)

    def rescore_withheld(self, private: Study) -> None:
        if self.redacted is None:
            raise BadInput("--data is for a redacted report that this version can read, and this is none.")
        self.changes += differences_from(private, self.redacted.study, self.redacted.scores)

    def _compare_inputs(self) -> None:
        """Names an input that was edited afterwards, where recomputing would show only its effects."""
        made_from = storage.read_json(self._root / INPUTS, snapshot.Inputs).files
        held = {name: digest for name, digest in self._listed.items() if _is_input(name)}
        self.changes += digests.differences(made_from, held)

    def _findings(self, study: Study) -> Findings:
        scores = score(study)
        self.rescored = len(scores.attempts)
        inputs = {name: snapshot.digest_of(one) for name, one in snapshot.contents(study, scores).items()}
        versions = attrs.evolve(self._sealed.manifest.versions, numerics=engines_of(scores))
        return Findings(study, scores, results_of(study, scores), versions, inputs)

    def _compare(self, findings: Findings) -> None:
        for name, digest in findings.inputs.items():
            self._compare_file(name, digest)
        made = set(findings.inputs)
        for name, content in derive(findings, self._foreign_figures()):
            self._compare_file(name, digests.of_bytes(content), content)
            made.add(name)
        for name in sorted(self._listed.keys() - made):
            makers = () if _is_input(name) else _makers("")
            self._note(makers, [f"extra: {name} (listed, but no part of this report)"])
        manifest = Manifest(
            results_digest=findings.results.digest,
            versions=findings.versions,
            files=dict(sorted(self._listed.items())),
        )
        if digests.of_bytes(content := storage.json_bytes(manifest)) != self._sealed.seal:
            lines = [f"differs: {MANIFEST}", *differing_lines(self._root / MANIFEST, content)]
            self._note(_makers(RESULTS), lines)

    def _foreign_figures(self) -> dict[str, bytes]:
        """With another matplotlib the page is made around the report's own figures, and so still compared."""
        if "matplotlib" not in self.other_versions:
            return {}
        return {name: (self._root / name).read_bytes() for name in self._listed if _is_figure(name)}

    def _compare_file(self, name: str, digest: str, content: bytes | None = None) -> None:
        if name not in self._listed:
            self._note(_makers(name), [f"missing: {name}"])
        elif self._listed[name] != digest:
            lines = [f"differs: {name}"]
            # Later files follow from earlier ones, so the first that differs shows the cause.
            if content is not None and not self._explained:
                lines += differing_lines(self._root / name, content)
                self._explained = True
            self._note(_makers(name), lines)

    def _note(self, makers: tuple[str, ...], lines: list[str]) -> None:
        excused = any(part in self.other_versions for part in makers)
        (self.unconfirmed if excused else self.changes).extend(lines)
