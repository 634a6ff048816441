"""The members of a stranger's ZIP archive, in memory and within limits. Nothing is written to disk."""

import copy
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zstandard

from pibench.errors import BadInput
from pibench.stages.compare.result import MAX_JSON_BYTES
from pibench.tables.table import MAX_ROWS, refuse_past

MAX_UNPACKED_BYTES = 50_000_000_000
# An archive may unpack to this many times its size, or to the allowance, whichever is more.
MAX_GROWTH, GROWTH_ALLOWANCE = 1_000, 100_000_000
ZSTANDARD = 93


class Archive:
    def __init__(self, path: Path, zipped: zipfile.ZipFile) -> None:
        self._zipped = zipped
        # Inspect writes a sample again under the same name when it retries, and the last one counts.
        self.members = {entry.filename: entry for entry in zipped.infolist()}
        sizes = [max(entry.file_size, entry.compress_size) for entry in self.members.values()]
        most = min(max(MAX_GROWTH * path.stat().st_size, GROWTH_ALLOWANCE), MAX_UNPACKED_BYTES)
        refuse_past(MAX_ROWS, len(sizes), "members", path)
        refuse_past(MAX_JSON_BYTES, max(sizes, default=0), "bytes in one member", path)
        refuse_past(most, sum(sizes), "bytes when unpacked", path)

    def read(self, name: str) -> bytes:
        """Unpacks no more than the size that the member declares."""
        entry = self.members[name]
        if entry.compress_type == ZSTANDARD:
            return self._zstandard(entry)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile(f"{name!r} is neither stored, deflated nor in Zstandard")
        with self._zipped.open(entry) as member:
            return member.read(entry.file_size + 1)

    def _zstandard(self, entry: zipfile.ZipInfo) -> bytes:
        """zipfile lacks the method before Python 3.14, so it is asked for the bytes as they are stored."""
        stored = copy.copy(entry)
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, entry.compress_size
        del stored.CRC
        with self._zipped.open(stored) as member:
            frames = zstandard.ZstdDecompressor().stream_reader(member, read_across_frames=True)
            content = frames.read(entry.file_size + 1)
        if (len(content), zlib.crc32(content)) != (entry.file_size, entry.CRC):
            raise zipfile.BadZipFile(f"{entry.filename!r} does not match its size or checksum")
        return content


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    try:
        with zipfile.ZipFile(path) as zipped:
            yield Archive(path, zipped)
    # zipfile raises RuntimeError for an encrypted member.
    except (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, EOFError, ValueError, RuntimeError) as error:
        raise BadInput(f"{path} is not a sound .eval archive ({error}). Copy it again.") from None
