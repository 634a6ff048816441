"""ZIP archives: a stranger's, read within limits, and our own, with the same bytes for the same files."""

import copy
import io
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pibench.errors import BadInput

MAX_MEMBERS = 2_000_000
MAX_BYTES = 50_000_000_000
# An archive may unpack to this many times its size, or to the allowance, whichever is more.
MAX_GROWTH, GROWTH_ALLOWANCE = 1_000, 100_000_000
ZSTANDARD = 93
# zipfile bounds the memory of no other method.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, ZSTANDARD)
_ENCRYPTED = 0x1
_UNIX = 3
_PIECE_BYTES = 2**20


class Archive:
    """No member unpacks to more than the size that it declares."""

    def __init__(self, path: Path, zipped: Any) -> None:
        self._path, self._zipped = path, zipped
        self.members: list[zipfile.ZipInfo] = [
            one for one in zipped.infolist() if not one.filename.endswith("/")
        ]
        self.size = sum(max(one.file_size, one.compress_size) for one in self.members)
        if len(self.members) > MAX_MEMBERS or self.size > MAX_BYTES:
            raise BadInput(
                f"{path} is not opened: the limit is {MAX_MEMBERS:,} files and {MAX_BYTES:,} bytes."
            )
        if self.size > max(MAX_GROWTH * path.stat().st_size, GROWTH_ALLOWANCE):
            raise BadInput(f"{path} is not opened: it would unpack to over {MAX_GROWTH:,} times its size.")

    def read(self, member: zipfile.ZipInfo) -> bytes:
        return b"".join(self.pieces(member))

    def pieces(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        if member.flag_bits & _ENCRYPTED and not self._zipped.pwd:
            raise BadInput(
                f"{self._path} is encrypted. Unpack it yourself or, for diagrams, give --password."
            )
        if member.compress_type not in _METHODS:
            raise BadInput(
                f"{member.filename!r} in {self._path} is neither stored, deflated nor in Zstandard."
            )
        with _reading(self._path, bool(self._zipped.pwd)):
            if member.compress_type == ZSTANDARD:
                yield from self._zstandard(member)
                return
            with self._zipped.open(member) as file:
                yield from iter(lambda: file.read(_PIECE_BYTES), b"")

    def _zstandard(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """zipfile lacks the method before Python 3.14, so it is asked for the bytes as they are stored."""
        import zstandard

        stored = copy.copy(member)
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
        del stored.CRC
        size = checksum = 0
        with self._zipped.open(stored) as file:
            frames = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            while size <= member.file_size and (piece := frames.read(_PIECE_BYTES)):
                size, checksum = size + len(piece), zlib.crc32(piece, checksum)
                yield piece
        if (size, checksum) != (member.file_size, member.CRC):
            raise ValueError(f"{member.filename!r} does not match its size or checksum")


@contextmanager
def opened(path: Path, password: str | None = None) -> Iterator[Archive]:
    with path.open("rb") as file:
        with _reading(path, False):
            zipped = _with_password(file, password) if password else zipfile.ZipFile(file)
        yield Archive(path, zipped)


def _with_password(file: IO[bytes], password: str) -> Any:
    """zipfile has no AES."""
    import pyzipper

    zipped = pyzipper.AESZipFile(file)
    zipped.setpassword(password.encode())
    return zipped


@contextmanager
def _reading(path: Path, encrypted: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Damage shows as an error of zipfile, pyzipper, either codec, or a seek.
        if encrypted:
            raise BadInput(f"{path} is damaged, or --password is wrong.") from None
        raise BadInput(f"{path} is not a sound ZIP archive ({error}). Fetch it again.") from None


def write(target: IO[bytes], files: Mapping[str, bytes | Path], method: int = zipfile.ZIP_STORED) -> None:
    """With no times or owners. Builds of zlib differ in their output, so nothing is compressed unasked."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            entry.compress_type = method
            entry.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size
            source = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
            with source, archive.open(entry, "w") as member:
                shutil.copyfileobj(source, member, _PIECE_BYTES)


def to_bytes(files: Mapping[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    write(packed := io.BytesIO(), files, method)
    return packed.getvalue()
