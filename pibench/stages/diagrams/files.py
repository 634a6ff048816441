"""The files of a data set, in a folder or in a ZIP archive that is never unpacked."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyzipper
from attrs import frozen

from pibench import storage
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
                    str(file), file.stat().st_size, partial(storage.read_bytes, file)
                )
                for file in files
                if file.is_file()
            },
        )
        return
    try:
        archive = pyzipper.AESZipFile(path)
    except (OSError, pyzipper.BadZipFile) as error:
        raise BadInput(f"{path} is neither a folder nor a ZIP archive: {error}") from None
    with archive:
        archive.setpassword(password.encode() if password else None)
        yield _folders(
            path,
            {
                PurePosixPath(path.stem, entry.filename.replace("\\", "/")): File(
                    f"{path}/{entry.filename}", entry.file_size, partial(_read_entry, path, archive, entry)
                )
                for entry in archive.infolist()
                if not entry.is_dir()
            },
        )


def _read_entry(path: Path, archive: Any, entry: Any) -> bytes:
    try:
        with archive.open(entry) as file:
            return bytes(file.read(entry.file_size + 1))
    except NotImplementedError as error:
        raise BadInput(f"Cannot read {entry.filename} in {path}: {error}") from None
    except RuntimeError:
        raise BadInput(f"{path} is encrypted, and --password is missing or wrong.") from None
    except (pyzipper.BadZipFile, zlib.error, EOFError) as error:
        raise BadInput(f"{path} is damaged, or --password is wrong: {error}") from None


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
