import json

import pytest
from playwright.sync_api import expect

from pibench import pages
from pibench.banks import read_banks
from pibench.stages.report import items, report
from tests.support.reports import small_study, table_of

HOSTILE = '</script><img src=x onerror="document.title=1"><!--<script>{{ 7*7 }} \u2028 &amp; 𝒳'


@pytest.fixture
def opened(page, made):
    page.goto((made.path / "index.html").as_uri())
    return page


def test_filters_find_the_wins_and_losses_that_the_tables_count(opened, made):
    expect(opened.locator("#count")).to_have_text("1–10 of 24")
    opened.select_option("#comparison", label="135m-fine-tuning")
    for row in table_of(made.path, "program_pairs"):
        opened.select_option("#endpoint", label=row["endpoint"])
        for relation, count in (("win", row["wins"]), ("loss", row["losses"]), ("tie", row["ties"])):
            opened.select_option("#relation", relation)
            wanted = f"1–{count} of {count}" if int(count) else "No item matches"
            expect(opened.locator("#count")).to_have_text(wanted)
            expect(opened.locator(".item")).to_have_count(int(count))


def test_paging_and_search_reach_every_block(page, study, monkeypatch):
    monkeypatch.setattr(items, "BLOCK_ITEMS", 4)
    page.goto((report(study).path / "index.html").as_uri())
    ids = [item.id for bank in read_banks(study).values() for item in bank]
    for start in (0, 10, 20):
        expect(page.locator(".item h3")).to_contain_text(ids[start : start + 10])
        page.click("#next", force=True)
    expect(page.locator("#next")).to_be_disabled()
    page.fill("#search", ids[-1].upper())
    expect(page.locator(".item h3")).to_contain_text([ids[-1]])
    expect(page.locator("#count")).to_have_text("1–1 of 1")


def test_a_located_citation_is_marked_as_both_cited_and_reference(opened, made, study):
    verdicts = map(json.loads, (made.path / "verdicts.jsonl").read_bytes().splitlines())
    right = next(one["item"] for one in verdicts if one["task"] == "citation" and one["scores"]["located"])
    [item] = (item for item in read_banks(study)["citation"] if item.id == right)
    opened.fill("#search", right)
    expect(opened.locator("#count")).to_have_text("1–1 of 1")
    expect(opened.locator(".panel mark.cited.reference").first).to_have_text(item.reference.quote)


@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_fits_its_window_and_shows_its_plot(opened, width):
    opened.set_viewport_size({"width": width, "height": 800})
    expect(opened.locator(".item")).to_have_count(10)
    assert opened.evaluate("document.documentElement.scrollWidth") <= width
    assert opened.evaluate("document.querySelector('figure img').naturalWidth") > 0


def test_model_output_and_titles_stay_text(page, tmp_path):
    study = small_study(
        tmp_path, lambda arm, item, ideal: HOSTILE + "\ud800", lambda protocol: protocol.update(title=HOSTILE)
    )
    page.goto((report(study).path / "index.html").as_uri())
    expect(page.locator(".item")).to_have_count(10)
    assert page.locator("pre.raw").first.evaluate("node => node.textContent.slice(0, -1)") == HOSTILE
    assert page.locator("h1").text_content() == HOSTILE
    assert page.locator("img").count() == page.locator("figure").count()


def page_with(folder, body, script):
    for kind, content in {"html": body, "css": "", "js": script}.items():
        (folder / f"page.{kind}").write_text(content)
    (folder / "out.html").write_bytes(pages.render(folder, "Title", {"text": "𝒳😀氧abcd"}))
    return (folder / "out.html").as_uri()


def test_overlapping_spans_are_marked_by_code_point(page, tmp_path):
    spans = [{"start": 1, "end": 4, "kind": "cited"}, {"start": 3, "end": 5, "kind": "reference"}]
    spans.append({"start": 1, "end": 3, "kind": "cited"})
    script = f"document.querySelector('p').append(highlight(readData('text'), {json.dumps(spans)}));"
    page.goto(page_with(tmp_path, "<p></p>", script))
    assert page.inner_html("p") == (
        '𝒳<mark class="cited">😀氧</mark><mark class="cited reference">a</mark>'
        '<mark class="reference">b</mark>cd'
    )


def test_the_policy_stops_any_script_but_the_page_s_own(browser, tmp_path):
    tab = browser.new_page(offline=True)
    tab.goto(page_with(tmp_path, "<script>document.title += ' foreign'</script>", "document.title += ' own'"))
    assert tab.title() == "Title own"
