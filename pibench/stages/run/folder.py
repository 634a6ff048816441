"""The study's folder. `run` replaces only what it wrote there itself, and only while that is unedited."""

from collections.abc import Mapping
from pathlib import Path

from attrs import Factory, evolve, frozen

from pibench import digests, disk, folders, storage
from pibench.errors import BadInput
from pibench.stages.run.result import RunResult
from pibench.study import Study
from pibench.study.lock import Lock
from pibench.study.protocol import Protocol

LEDGER = ".pibench-run.json"
PROTOCOL, PLAN = "configs/protocol.json", "configs/analysis_plan.json"
_STATE = ("configs", "data", "lock", "audits", "reviews", "runs")

# Bytes to write, or a file to copy with its digest.
Content = bytes | tuple[Path, str]


@frozen(kw_only=True)
class Ledger:
    """What `run` last did here. `result` stands for as long as `state` is the folder's.

    `machine` is a digest of all on this machine that the last inference may have depended on.
    """

    format: int = 1
    files: dict[str, str] = Factory(dict)
    model_digests: dict[str, str] = Factory(dict)
    machine: str | None = None
    state: str | None = None
    result: RunResult | None = None


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        if (root / LEDGER).is_file():
            self.ledger = storage.read_json(root / LEDGER, Ledger)
        elif root.exists() and (
            not root.is_dir()
            or any(not path.name.startswith((folders.LOCK, disk.SCRATCH_PREFIX)) for path in root.iterdir())
        ):
            raise BadInput(
                f"{root} is in use, and `pibench run` did not make it. Name a new folder with --out."
            )
        else:
            self.ledger = Ledger()

    def protocol(self) -> Protocol | None:
        return Study(self.root).protocol if (self.root / PROTOCOL).exists() else None

    def lock(self) -> Lock | None:
        return Study(self.root).lock() if self.protocol() and Study(self.root).lock_path.exists() else None

    def results_seen(self) -> bool:
        return bool(self.protocol() and Study(self.root).results_seen())

    def changes(self, contents: Mapping[str, Content]) -> list[str]:
        """The files to write or remove. Refuses if that would lose an edit."""
        wanted = {name: _digest(content) for name, content in contents.items()}
        paths = (self.root / name for name in wanted | self.ledger.files)
        found = digests.of_files(self.root, (path for path in paths if path.exists()))
        changes = [name for name in wanted | found if wanted.get(name) != found.get(name)]
        if edited := [
            name for name in changes if name in found and found[name] != self.ledger.files.get(name)
        ]:
            raise BadInput(
                f"Files in {self.root} were edited after `pibench run` wrote them. To keep the edits, go on "
                "with `pibench bind`, `lock`, `infer` and `report` there. Otherwise remove these files, or "
                "name another folder with --out:",
                edited,
            )
        return changes

    def write(self, contents: Mapping[str, Content]) -> None:
        self.note()
        for name in self.changes(contents):
            path, content = self.root / name, contents.get(name)
            if content is None:
                path.unlink()
                if not any(path.parent.iterdir()):
                    path.parent.rmdir()
            elif isinstance(content, bytes):
                disk.write(path, content)
            else:
                disk.copy(content[0], path)
        self.note(files={name: _digest(content) for name, content in contents.items()})

    def link(self, links: Mapping[str, Path]) -> None:
        """A real folder in a link's place is the user's, and the bindings will check it."""
        for name, target in links.items():
            path = self.root / name
            if path.is_symlink() and path.readlink() != target:
                path.unlink()
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(target, target_is_directory=True)

    def state(self, report: Path) -> str:
        """A digest of the study and of one of its reports, which is named relative to it."""
        paths = (path for name in (*_STATE, report) for path in (self.root / name).rglob("*"))
        files = (path for path in paths if path.is_file() and not path.name.startswith("."))
        return digests.of_value(digests.of_files(self.root, files))

    def note(self, **changes: object) -> None:
        ledger = evolve(self.ledger, **changes)  # type: ignore[arg-type]
        if ledger != self.ledger or not (self.root / LEDGER).exists():
            storage.write_json(self.root / LEDGER, ledger)
        self.ledger = ledger


def _digest(content: Content) -> str:
    return digests.of_bytes(content) if isinstance(content, bytes) else content[1]
