"""The files of a data set, in a folder or in a ZIP archive that is never unpacked."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from attrs import frozen

from pibench import archives, disk
from pibench.errors import BadInput

MAX_FILE_BYTES = 500_000_000
QUESTIONS = "qa.json"


@frozen
class File:
    """`where` names it in a message."""

    where: str
    size: int
    _read: Callable[[], bytes]

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise BadInput(f"{self.where} is larger than {MAX_FILE_BYTES:,} bytes, which is the limit.")
        return self._read()


# A diagram's files by their names in lower case.
Folder = Mapping[str, File]


def holds_diagrams(path: Path) -> bool:
    return any(path.rglob(QUESTIONS))


@contextmanager
def opened(path: Path, password: str | None) -> Iterator[dict[str, Folder]]:
    """Every folder with a qa.json, at any depth, by its name."""
    if path.is_dir():
        if password:
            raise BadInput(f"--password is for a ZIP archive, and {path} is a folder.")
        files = (file for questions in path.rglob(QUESTIONS) for file in questions.parent.iterdir())
        yield _folders(
            path,
            {
                PurePosixPath(path.resolve().name, *file.relative_to(path).parts): File(
                    str(file), file.stat().st_size, partial(disk.read_bytes, file)
                )
                for file in files
                if file.is_file()
            },
        )
        return
    with archives.opened(path, password) as archive:
        members = {
            PurePosixPath(path.stem, member.filename.replace("\\", "/")): File(
                f"{path}/{member.filename}", member.file_size, partial(archive.read, member)
            )
            for member in archive.members
        }
        yield _folders(path, members)


def _folders(path: Path, files: Mapping[PurePosixPath, File]) -> dict[str, Folder]:
    places: dict[PurePosixPath, dict[str, File]] = {}
    for name, file in sorted(files.items()):
        if not any(part.startswith(".") or part == "__MACOSX" for part in name.parts[1:]):
            places.setdefault(name.parent, {})[name.name.lower()] = file
    folders: dict[str, Folder] = {}
    for place, folder in places.items():
        if QUESTIONS in folder and folders.setdefault(place.name, folder) is not folder:
            both = (one[QUESTIONS].where for one in (folders[place.name], folder))
            raise BadInput(
                f"Two diagrams are named {place.name}. Rename one, or name a narrower --data-dir.", both
            )
    if not folders:
        raise BadInput(f"{path} holds no diagram: no folder in it has a {QUESTIONS}.")
    return dict(sorted(folders.items()))
