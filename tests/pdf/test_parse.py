"""The local parser, on the shipped sample, on pages that a real browser prints, and on real papers."""

import pytest
from PIL import Image, ImageDraw, ImageFont

from pibench import pdf
from pibench.errors import BadInput
from pibench.pdf import glyphs, ocr, typography
from pibench.stages.bank.chunks import CHUNK_CHARACTERS, document_of
from tests.support.browser import browser, page  # noqa: F401
from tests.support.studies import ROOT

SAMPLE = ROOT / "examples/rag/sample.pdf"


def text_of(parsed):
    return "\n".join(block.text for block in parsed.blocks)


def headings(parsed):
    return [(block.level, block.text) for block in parsed.blocks if block.kind == "heading"]


def test_the_sample_has_its_sections_pages_table_exponents_and_own_doi():
    parsed = pdf.parse(SAMPLE)
    assert parsed.doi == "10.5555/pibench.sample.2027"
    assert headings(parsed)[1:6] == [
        (1, "1. Introduction"),
        (1, "2. Methods"),
        (2, "2.1. Pellets"),
        (2, "2.2. Measurements"),
        (1, "3. Results"),
    ]
    text = text_of(parsed)
    for wanted in (
        "Li₇La₃Zr₂O₁₂",
        "6.2 × 10⁻⁴ S cm⁻¹",
        "flammable",
        "sacrificial",
        "\n1180 | 96.4 | 11\n",
        "抑制了表面贫锂杂相的生成。温度进一步升高时",
    ):
        assert wanted in text
    assert "Synthetic Materials Letters" not in text
    assert (parsed.blocks[0].page_start, parsed.blocks[-1].page_end) == (1, 2)


def test_columns_are_read_in_order_even_when_drawn_in_another(page, tmp_path):  # noqa: F811
    def column(name, left):
        lines = " ".join(
            f"Sentence {name}{n} says that the weather was mild for the season." for n in range(12)
        )
        return (
            f'<p style="position:absolute;top:60px;left:{left}px;width:300px;text-align:justify">{lines}</p>'
        )

    page.set_content(
        f"<body style='font:12px serif'>{column('R', 350)}{column('L', 20)}<h1>A wide title, across</h1>"
    )
    page.pdf(path=tmp_path / "two.pdf")
    words = text_of(pdf.parse(tmp_path / "two.pdf")).split()
    assert words[:2] == ["A", "wide"]
    assert [word for word in words if word[-1].isdigit()] == [
        f"{side}{n}" for side in "LR" for n in range(12)
    ]


@pytest.mark.parametrize(
    ("lines", "joined"),
    [
        (["an elec-", "trolyte"], "an electrolyte"),
        (
            ["a lithium-", "poor phase, and a lithium-poor skin"],
            "a lithium-poor phase, and a lithium-poor skin",
        ),
        (["from 10-", "20 nm"], "from 10-20 nm"),
        (["Ti-", "6Al"], "Ti-6Al"),
        (["a gap -", "wide"], "a gap - wide"),
        (["non-", "Newtonian"], "non-Newtonian"),
        (["pre-", "and post-test"], "pre- and post-test"),
        (["烧结", "温度"], "烧结温度"),
    ],
)
def test_a_line_end_hyphen_is_dropped_only_inside_a_word(lines, joined):
    assert typography.Joiner(lines)(lines) == joined


def test_ligatures_are_expanded_and_exponents_kept():
    assert typography.plain("ﬁrst ﬄ 10⁻³ ½ ⼀\x00") == "first ffl 10⁻³ ½ 一\ufffd"
    assert [typography.scripted(*case) for case in [("−3", 1), ("0.5", 1), ("2", -1), ("max", -1)]] == [
        "⁻³",
        "^(0.5)",
        "₂",
        "_(max)",
    ]


@pytest.fixture
def scan(tmp_path):
    image = Image.new("RGB", (1200, 800), "white")
    ImageDraw.Draw(image).text(
        (100, 200), "The furnace was heated to 900 degrees", "black", ImageFont.load_default(44)
    )
    image.save(tmp_path / "scan.pdf")
    return tmp_path / "scan.pdf"


def test_a_scan_a_broken_file_and_a_garbled_page_are_failures_with_their_reasons(scan, tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "available", lambda: False)
    (tmp_path / "cut.pdf").write_bytes(SAMPLE.read_bytes()[:500])
    with pytest.raises(BadInput, match=r"it is a scan.*\[ocr\]"):
        pdf.parse(scan)
    with pytest.raises(BadInput, match="no readable PDF"):
        pdf.parse(tmp_path / "cut.pdf")
    code_of = glyphs._code_of
    monkeypatch.setattr(glyphs, "_code_of", lambda *at: 0xE000 if (code := code_of(*at)) > 0x3000 else code)
    assert pdf.parse(SAMPLE).skipped == {2: "its fonts do not say which characters they show"}


@pytest.mark.skipif(not ocr.available(), reason='needs pip install ".[ocr]"')
def test_with_the_extra_a_scan_is_read(scan):
    parsed = pdf.parse(scan)
    assert (text_of(parsed), parsed.ocr_pages) == ("The furnace was heated to 900 degrees", [1])


@pytest.mark.parametrize("unit", ["One more sentence here. ", "句子没有空格", "x"])
def test_chunks_overlap_cover_their_block_and_know_their_pages(unit):
    texts = [f"<{number}>{unit * (1500 // len(unit))}".strip() for number in (1, 2, 3)]
    blocks = [
        pdf.Block(id=f"p{n}", kind="paragraph", text=text, page_start=n, page_end=n)
        for n, text in enumerate(texts, 1)
    ]
    document = document_of("d", "d.pdf", pdf.Parsed(blocks=blocks, pages=3, doi=None), {})
    chunks, whole = document.chunks, document.blocks[0]["text"]
    assert [chunk.chunk_id for chunk in chunks[:2]] == ["d-block-1-chunk-1", "d-block-1-chunk-2"]
    assert all(len(chunk.text) <= CHUNK_CHARACTERS and chunk.text in whole for chunk in chunks)
    assert len(whole) < sum(len(chunk.text) for chunk in chunks) < 1.3 * len(whole)
    assert all(
        chunk.page_start <= number <= chunk.page_end
        for number in (1, 2, 3)
        for chunk in chunks
        if f"<{number}>" in chunk.text
    )
    assert (chunks[0].page_end, chunks[-1].page_start, chunks[-1].text[-20:]) == (1, 3, whole[-20:])


def test_real_papers(shared):
    folder = shared / "data/pdfs"
    for path in folder.glob("10.*.pdf"):
        assert pdf.parse(path).doi == path.stem.replace("+", "/")
    paper = pdf.parse(folder / "10.1038+s41526-020-00129-1.pdf")
    assert {(1, "METHODS"), (2, "Experimental design")} <= set(headings(paper))
    assert "\nRE | 5 | 31.5 ± 6.3 | 69.6 ± 4.2 | 176.8 ± 3.1\n" in text_of(paper)
    assert (2, "3.1 パラメタ設定") in headings(pdf.parse(folder / "ja-pxjahyper.pdf"))
    with pytest.raises(BadInput, match="encrypted"):
        pdf.parse(folder / "libreoffice-writer-password.pdf")
