"""A report as one ZIP file."""

import shutil
import stat
import zipfile
from collections.abc import Iterable
from pathlib import Path

TOP_FOLDER = "report"
_UNIX = 3


def write_archive(tree: Path, names: Iterable[str], target: Path) -> None:
    """The same files give the same bytes. Nothing is compressed, since builds of zlib differ in output."""
    with zipfile.ZipFile(target, "w") as archive:
        for name in sorted(names):
            entry = zipfile.ZipInfo(f"{TOP_FOLDER}/{name}")
            entry.create_system = _UNIX
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            entry.file_size = (tree / name).stat().st_size
            with (tree / name).open("rb") as source, archive.open(entry, "w") as member:
                shutil.copyfileobj(source, member)
