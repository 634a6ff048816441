"""Open a stranger's report: plain files only, within limits, and nothing written outside a scratch folder."""

import os
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pibench.errors import BadInput
from pibench.stages.report.manifest import MANIFEST

MAX_ENTRIES = 200_000
MAX_DEPTH = 32
MAX_BYTES = 32 * 2**30
# An archive may unpack to this many times its size, or to the allowance, whichever is more.
MAX_GROWTH, GROWTH_ALLOWANCE = 100, 64 * 2**20

# Windows reads a backslash as a separator and a colon as a drive, and drops a name's last dots and spaces.
_UNSAFE_PART = re.compile(r"[. ]*|.*[\\:].*" if os.name == "nt" else r"[. ]*|.*\\.*", re.DOTALL)
_ENCRYPTED = 0x1


@contextmanager
def opened(path: Path) -> Iterator[Path]:
    """The report's folder: `path` itself, or its archive unpacked until the block ends."""
    if path.is_dir():
        files_in(path)
        yield path
    elif path.is_file():
        with tempfile.TemporaryDirectory(prefix="pibench-") as scratch:
            yield _unpack(path, Path(scratch))
    else:
        raise BadInput(f"There is no report at {path}. Name its folder or its .zip archive.")


def files_in(root: Path) -> list[Path]:
    """Every file below `root`. Follows no link."""
    files, folders, entries, size = [], [(root, 1)], 0, 0
    while folders:
        folder, depth = folders.pop()
        for path in folder.iterdir():
            status = path.lstat()
            entries, size = entries + 1, size + status.st_size
            _refuse_excess(root, entries, depth, size)
            if stat.S_ISDIR(status.st_mode):
                folders.append((path, depth + 1))
            elif stat.S_ISREG(status.st_mode):
                files.append(path)
            else:
                name = path.relative_to(root).as_posix()
                raise BadInput(f"{name!r} in {root} is a link or a device. A report holds only plain files.")
    return files


def _refuse_excess(report: Path, entries: int, depth: int, size: int) -> None:
    limits = {
        "files and folders": (entries, MAX_ENTRIES),
        "levels of folders": (depth, MAX_DEPTH),
        "bytes": (size, MAX_BYTES),
    }
    for what, (found, limit) in limits.items():
        if found > limit:
            raise BadInput(f"{report} is not opened: it holds more than {limit:,} {what}.")


def _unpack(path: Path, scratch: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_unsafe(path, archive.infolist(), scratch)
            for entry in archive.infolist():
                if not entry.is_dir():
                    target = scratch / entry.filename
                    target.parent.mkdir(parents=True, exist_ok=True)
                    # zipfile stops at the size that the entry declares.
                    with archive.open(entry) as member, target.open("xb") as file:
                        shutil.copyfileobj(member, file)
    except (FileExistsError, NotADirectoryError):
        raise BadInput(f"{path} is not opened: it holds {entry.filename!r} twice.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise BadInput(f"{path} is not a sound ZIP archive ({error}). Fetch it again.") from None
    top = list(scratch.iterdir())
    if len(top) == 1 and top[0].is_dir():
        return top[0]
    if len(top) > 1 and not (scratch / MANIFEST).exists():
        names = sorted(repr(one.name) for one in top)
        raise BadInput(f"{path} should hold one report's folder, and holds:", names[:20])
    return scratch


def _refuse_unsafe(path: Path, entries: Sequence[zipfile.ZipInfo], scratch: Path) -> None:
    places: set[tuple[str, ...]] = set()
    size = 0
    for entry in entries:
        parts = tuple(entry.filename.removesuffix("/").split("/"))
        size += entry.file_size
        places.update(parts[:depth] for depth in range(1, min(len(parts), MAX_DEPTH) + 1))
        _refuse_excess(path, len(places), len(parts), size)
        if fault := _fault(entry, parts):
            raise BadInput(f"{path} is not opened: {entry.filename!r} {fault}.")
    if size > max(MAX_GROWTH * path.stat().st_size, GROWTH_ALLOWANCE):
        raise BadInput(f"{path} is not opened: it would unpack to over {MAX_GROWTH} times its size.")
    if size > shutil.disk_usage(scratch).free // 2:
        raise BadInput(
            f"{path} unpacks to {size:,} bytes, over half the free space in {scratch.parent}. "
            "Set TMPDIR to a folder with more."
        )


def _fault(entry: zipfile.ZipInfo, parts: Sequence[str]) -> str | None:
    if any(_UNSAFE_PART.fullmatch(part) for part in parts):
        return "could lead outside its folder"
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a device"
    # zipfile bounds the memory of no other method.
    if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is encrypted, or neither stored nor deflated"
    return None
