"""This very pibench as a wheel, packed again from its files, however it was installed."""

import base64
import csv
import hashlib
import io
import tomllib
from importlib import metadata
from pathlib import Path

from attrs import frozen

from pibench import archives
from pibench.errors import BadInput

# site-packages, or the checkout of an editable install.
_INSTALLED_IN = Path(__file__).resolve().parents[3]
_PACKAGES = ("pibench", "scoring")
# Where pyproject.toml's force-include puts the repository's own files.
_REPOSITORY = "pibench/stages/init/repository/"
_TAG = "py3-none-any"


@frozen
class Wheel:
    version: str
    content: bytes

    @property
    def name(self) -> str:
        return f"pibench-{self.version}-{_TAG}.whl"


def repository_files() -> dict[str, bytes]:
    """The sessions, the container and the locks, by their paths in the repository."""
    if (_INSTALLED_IN / _REPOSITORY).is_dir():
        return _files_below(_INSTALLED_IN / _REPOSITORY)
    project = tomllib.loads((_INSTALLED_IN / "pyproject.toml").read_text(encoding="utf-8"))
    names = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    return {name: (_INSTALLED_IN / name).read_bytes() for name in names}


def repack() -> Wheel:
    """The same files give the same bytes."""
    installed = metadata.distribution("pibench")
    info = f"pibench-{installed.version}.dist-info"
    files = {
        f"{package}/{name}": content
        for package in _PACKAGES
        for name, content in _files_below(_INSTALLED_IN / package).items()
        # A checkout may hold an editor's swap files, or a key.
        if "/." not in f"/{name}"
    }
    files |= {_REPOSITORY + name: content for name, content in repository_files().items()}
    files = dict(sorted(files.items()))
    for name in ("METADATA", "entry_points.txt"):
        if (text := installed.read_text(name)) is None:
            raise BadInput(f"The installed pibench lacks its {name}. Install it again.")
        files[f"{info}/{name}"] = text.encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: pibench\nRoot-Is-Purelib: true\nTag: {_TAG}\n".encode()
    )
    files[f"{info}/RECORD"] = _record(files, f"{info}/RECORD")
    return Wheel(installed.version, archives.to_bytes(files))


def _files_below(folder: Path) -> dict[str, bytes]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        path.as_posix(): (folder / path).read_bytes() for path in paths if "__pycache__" not in path.parts
    }


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    table = io.StringIO()
    rows = csv.writer(table, lineterminator="\n")
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(content)])
    rows.writerow([own_name, "", ""])
    return table.getvalue().encode()
