"""Open a stranger's report: plain files only, within limits, and nothing written outside a scratch folder."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pibench import archives, disk
from pibench.errors import BadInput
from pibench.stages.report.manifest import MANIFEST

MAX_ENTRIES = 200_000
MAX_DEPTH = 32
MAX_BYTES = 32 * 2**30
# Windows reads a backslash as a separator and a colon as a drive, and drops a name's last dots and spaces.
_UNSAFE_PART = re.compile(r"[. ]*|.*[\\:].*" if os.name == "nt" else r"[. ]*|.*\\.*", re.DOTALL)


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
    with archives.opened(path) as archive:
        _refuse_unsafe(path, archive, scratch)
        for member in archive.members:
            target = scratch / member.filename
            with disk.writing_to(target):
                try:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("xb") as file:
                        file.writelines(archive.pieces(member))
                except (FileExistsError, NotADirectoryError):
                    raise BadInput(f"{path} is not opened: it holds {member.filename!r} twice.") from None
    top = list(scratch.iterdir())
    if len(top) == 1 and top[0].is_dir():
        return top[0]
    if len(top) > 1 and not (scratch / MANIFEST).exists():
        names = sorted(repr(one.name) for one in top)
        raise BadInput(f"{path} should hold one report's folder, and holds:", names)
    return scratch


def _refuse_unsafe(path: Path, archive: archives.Archive, scratch: Path) -> None:
    places: set[tuple[str, ...]] = set()
    for member in archive.members:
        parts = tuple(member.filename.split("/"))
        places.update(parts[:depth] for depth in range(1, min(len(parts), MAX_DEPTH) + 1))
        _refuse_excess(path, len(places), len(parts), archive.size)
        if any(_UNSAFE_PART.fullmatch(part) for part in parts):
            raise BadInput(f"{path} is not opened: {member.filename!r} could lead outside its folder.")
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
            raise BadInput(f"{path} is not opened: {member.filename!r} is a link or a device.")
    if archive.size > shutil.disk_usage(scratch).free // 2:
        raise BadInput(
            f"{path} unpacks to {archive.size:,} bytes, over half the free space in {scratch.parent}. "
            "Set TMPDIR to a folder with more."
        )
