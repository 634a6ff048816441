"""A study's images. Each is named after its digest, so a message that names one fixes its content."""

import base64
from pathlib import Path

from attrs import frozen

from pibench import digests, disk
from pibench.errors import BadInput, Mismatch
from pibench.records import IMAGE_NAME

_MEDIA_TYPES = {"png": "image/png", "jpg": "image/jpeg"}


@frozen
class Image:
    content: bytes
    media_type: str

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def read_image(folder: Path | None, name: str) -> Image:
    if folder is None:
        raise BadInput("Images can be sent only from a study, and not over a Ray cluster.")
    if not (parts := IMAGE_NAME.fullmatch(name)):
        raise BadInput(f"An image is named by its SHA-256 and .png or .jpg. Found {name!r}.")
    content = disk.read_bytes(folder / name)
    if (found := digests.of_bytes(content)) != parts[1]:
        raise Mismatch(f"{folder / name} was changed: its digest is {found}. Restore it.")
    return Image(content, _MEDIA_TYPES[parts[2]])
