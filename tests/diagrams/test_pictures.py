"""Images as cameras and slides make them."""

import io

import pytest
from PIL import Image

from pibench.errors import BadInput
from pibench.stages.diagrams import pictures
from pibench.stages.diagrams.files import File

ORIENTATION, CAMERA_MAKE = 0x0112, 0x010F


@pytest.fixture
def prepare(tmp_path):
    def run(image, kind="PNG", longest=2048, cut=None, **options):
        out = io.BytesIO()
        image.save(out, kind, **options)
        content = out.getvalue()[:cut]
        name = pictures.prepared(
            File("the file", len(content), lambda: content), longest, tmp_path, tmp_path / "notes"
        )
        return Image.open(tmp_path / name)

    return run


def half_dark(mode, light, dark, size=(40, 20)):
    image = Image.new(mode, size, light)
    image.paste(dark, (0, 0, size[0] // 2, size[1]))
    return image


def test_a_photo_is_turned_upright_and_loses_its_metadata(prepare):
    exif = Image.Exif()
    exif[ORIENTATION], exif[CAMERA_MAKE] = 6, "a camera"
    found = prepare(half_dark("RGB", "white", "black"), "JPEG", exif=exif)
    assert (found.size, dict(found.getexif())) == ((20, 40), {})
    assert found.getpixel((10, 5)) == (0, 0, 0) and found.getpixel((10, 35)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("image", "kind", "options"),
    [
        (half_dark("RGBA", (0, 0, 0, 0), (0, 0, 0, 255)), "PNG", {}),
        (half_dark("LA", (0, 0), (0, 255)), "PNG", {}),
        (half_dark("L", 7, 0).convert("P"), "PNG", {"transparency": 7}),
        (half_dark("CMYK", (0, 0, 0, 0), (0, 0, 0, 255)), "JPEG", {"quality": 100}),
        (Image.frombytes("I;16", (40, 20), (b"\x00\x02" * 20 + b"\xff\xff" * 20) * 20), "PNG", {}),
        (half_dark("1", 1, 0), "PNG", {}),
    ],
)
def test_dark_lines_stay_dark_on_white(prepare, image, kind, options):
    found = prepare(image, kind, **options)
    assert found.mode == "RGB"
    assert max(found.getpixel((4, 10))) < 10 and min(found.getpixel((35, 10))) > 245


def test_only_a_larger_image_is_resized_and_zero_keeps_the_size(prepare):
    wide = Image.new("L", (3000, 1000))
    assert [prepare(wide, longest=side).size for side in (300, 4000, 0)] == [
        (300, 100),
        (3000, 1000),
        (3000, 1000),
    ]


def test_a_photo_of_200_megapixels_is_taken_and_a_bomb_is_not(prepare, monkeypatch):
    assert prepare(Image.new("L", (16320, 12240)), "JPEG").size == (2048, 1536)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 1000)
    with pytest.raises(BadInput, match="exceeds limit"):
        prepare(Image.new("L", (100, 100)))


def test_a_file_that_ends_early_is_named(prepare):
    with pytest.raises(BadInput, match="Cannot read the file"):
        prepare(Image.effect_noise((100, 100), 50), cut=2000)
