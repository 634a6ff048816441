"""An image as a camera or a slide made it, as an upright RGB picture with no metadata."""

import io
import warnings
from pathlib import Path

from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from pibench import digests, disk
from pibench.errors import BadInput
from pibench.stages.diagrams.files import File

MAX_PIXELS = 400_000_000
_JPEG_QUALITY = 95


def prepared(file: File, longest_side: int, images: Path, notes: Path) -> str:
    """Store the picture in `images`, and return its name.

    `notes` remembers what a file became. So a rerun is quick, and a new Pillow regenerates no answers.
    """
    content = file.read()
    note = notes / f"{digests.of_bytes(content)}-{longest_side}"
    if note.exists() and (images / note.read_text()).is_file():
        return note.read_text()
    try:
        picture, suffix = _convert(content, longest_side)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, ImageCms.PyCMSError) as error:
        reason = "it is no PNG or JPEG" if isinstance(error, UnidentifiedImageError) else error
        raise BadInput(f"Cannot read {file.where}: {reason}") from None
    name = f"{digests.of_bytes(picture)}.{suffix}"
    disk.write(images / name, picture)
    disk.write(note, name.encode())
    return name


def _convert(content: bytes, longest_side: int) -> tuple[bytes, str]:
    # Pillow warns above this, and refuses above twice as much.
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
    with warnings.catch_warnings(action="ignore"):
        image: Image.Image = Image.open(io.BytesIO(content), formats=("PNG", "JPEG"))
    photo = image.format != "PNG"
    if longest_side:
        image.draft(None, (longest_side, longest_side))
    image = _on_white(_in_srgb(ImageOps.exif_transpose(image)))
    if longest_side:
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    image.info.clear()
    out = io.BytesIO()
    image.save(out, "JPEG" if photo else "PNG", quality=_JPEG_QUALITY, subsampling=0)
    return out.getvalue(), "jpg" if photo else "png"


def _in_srgb(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # `convert` would clip it to white.
        return image.point(lambda level: level / 257).convert("L")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        return (
            ImageCms.profileToProfile(
                image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            or image
        )
    return image


def _on_white(image: Image.Image) -> Image.Image:
    """Dropping the transparency would leave black lines on black."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
