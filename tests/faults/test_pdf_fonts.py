"""Hand-made PDFs whose fonts name their characters in the ways that other parsers get wrong."""

import pytest

from pibench import pdf
from pibench.pdf import ocr

JAPANESE = "焼結温度を上げると、試料の密度が高くなった。"
SENTENCE = b"(The \\256rst pellet was sintered in air for twelve hours, and then it was polished.)"


def write_pdf(path, font, text, stream=b""):
    """PDFium rebuilds the missing table of offsets."""
    content = b"BT /F 12 Tf 50 700 Td %s Tj ET" % text
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F 4 0 R>>>>/Contents 5 0 R>>",
        b"<</Type/Font%s>>" % font,
        *(b"<</Length %d>>\nstream\n%s\nendstream" % (len(one), one) for one in (content, stream)),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
    path.write_bytes(b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n")
    return path


def with_ligature_as(path, code):
    mapping = b"begincmap 1 beginbfchar <AE> <%s> endbfchar endcmap" % code
    return write_pdf(path, b"/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R", SENTENCE, mapping)


@pytest.fixture(autouse=True)
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "available", lambda: False)


@pytest.mark.parametrize(("cmap", "codec"), [(b"90ms-RKSJ-H", "cp932"), (b"EUC-H", "euc_jp")])
def test_japanese_in_a_standard_cmap_is_read(tmp_path, cmap, codec):
    font = (
        b"/Subtype/Type0/BaseFont/Ryumin-Light/Encoding/%s/DescendantFonts[<</Type/Font/Subtype/CIDFontType0"
        b"/BaseFont/Ryumin-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]" % cmap
    )
    path = write_pdf(tmp_path / "a.pdf", font, b"<%s>" % JAPANESE.encode(codec).hex().encode())
    assert [block.text for block in pdf.parse(path).blocks] == [JAPANESE]


def test_a_ligature_is_expanded(tmp_path):
    assert pdf.parse(with_ligature_as(tmp_path / "a.pdf", b"FB01")).blocks[0].text.startswith("The first ")


def test_a_page_with_a_lost_ligature_is_flagged(pibench, tmp_path):
    path, out = with_ligature_as(tmp_path / "lost.pdf", b"FFFD"), tmp_path / "out"
    _, printed = pibench("bank", "parse", path, "--out", out)
    assert "lost.pdf" in printed + (out / "parse_failures.csv").read_text(encoding="utf-8")
