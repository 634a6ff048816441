# ruff: noqa: F811
import json

import openpyxl
import pytest
from playwright.sync_api import expect

from pibench.cli import main
from pibench.stages.review import DIMENSIONS
from pibench.stages.review.export import export
from pibench.stages.review.rounds import require_round
from tests.support.browser import browser, page  # noqa: F401
from tests.support.reviews import GOOD, fair, packet_rows


def begin(page, study):
    page.goto((require_round(study).packet / "review.html").as_uri())
    page.fill("#reviewer", "script 0")
    page.select_option("#reviewer_kind", "model")
    page.click("#begin")


def save(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path


def score_workbook(study, path):
    book = openpyxl.load_workbook(require_round(study).packet / "review.xlsx")
    sheet, rows = book.active, packet_rows(study)
    at = {cell.value: cell.column for cell in sheet[1]}
    for row in rows.values():
        for dimension, points in zip(DIMENSIONS, fair(row["delivery"]), strict=True):
            sheet.cell(row.line, at[dimension.name], points)
    sheet.cell(2, at["reviewer"], "script 1")
    sheet.cell(2, at["reviewer_kind"], "Model")
    book.save(path)
    return path


def test_a_review_goes_from_export_through_the_browser_to_a_checked_report(page, study, tmp_path, capsys):
    def pibench(*arguments):
        main([*map(str, arguments), "--study", str(study.root)])
        return capsys.readouterr().out

    pibench("review", "export")
    begin(page, study)
    for _ in range(4):
        page.keyboard.type("".join(map(str, fair(page.text_content("#answer")))) + "\n")
    expect(page.locator("#message")).to_contain_text("Every delivery is scored")
    pibench("review", "import", save(page, tmp_path / "returned.json"))
    assert "alpha 1.00" in pibench("review", "import", score_workbook(study, tmp_path / "returned.xlsx"))
    pibench("review", "lock")
    pibench("review", "unblind")
    pibench("report")
    [path] = study.reports.glob("*/results.json")
    tests = json.loads(path.read_bytes())["tests"]
    usable = {test["comparison"]: test["p"] for test in tests if test["endpoint"] == "delivery-usable"}
    assert (usable["135m-fine-tuning"], usable["final-models"]) == (0.5, 1)
    assert "script 0" in (path.parent / "index.html").read_text(encoding="utf-8")
    main(["check", str(path.parent)])
    [stored] = path.parent.rglob("imports/0001.json")
    stored.chmod(0o644)
    stored.write_bytes(stored.read_bytes().replace(b" 0,", b" 2,"))
    with pytest.raises(SystemExit, match="1"):
        main(["check", str(path.parent)])


def test_progress_survives_a_reload_and_moves_with_the_saved_file(page, study, tmp_path):
    export(study)
    begin(page, study)
    page.keyboard.type("21020")
    page.keyboard.press("Backspace")
    page.keyboard.type("10n=2 doubts")
    page.keyboard.press("Escape")
    page.keyboard.type("\n22")
    page.reload()
    expect(page.locator("#position")).to_have_value("2")
    expect(page.locator("[aria-pressed=true] b")).to_have_text(["2", "2"])
    saved = save(page, tmp_path / "saved.json")
    expect(page.locator("#message")).to_contain_text("Partly scored")
    page.click("#about summary")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#forget")
    expect(page.locator("#progress")).to_have_text("0 of 4 scored")
    page.set_input_files("#load", saved)
    expect(page.locator("[aria-pressed=true] b")).to_have_text(list("21021"))
    expect(page.locator("#notes")).to_have_value("=2 doubts")


def test_the_page_shows_anchors_cited_spans_and_text_as_text_on_a_narrow_screen(page, study):
    export(study)
    page.set_viewport_size({"width": 360, "height": 700})
    begin(page, study)
    expect(page.locator("fieldset span")).to_have_text([one for each in DIMENSIONS for one in each.anchors])
    answers, marked = [], 0
    for _ in range(4):
        answers.append(page.text_content("#answer"))
        marks = page.locator("#sources mark.cited").all_text_contents()
        assert set(marks) == set(page.locator("#citations .text").all_text_contents())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        marked += len(marks)
        page.keyboard.press("ArrowRight")
    assert GOOD in answers
    assert marked


def test_a_browser_that_keeps_nothing_says_so_and_still_scores(page, study):
    export(study)
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    begin(page, study)
    page.keyboard.type("22222")
    expect(page.locator("#unkept")).to_be_visible()
    expect(page.locator("#progress")).to_have_text("1 of 4 scored")
