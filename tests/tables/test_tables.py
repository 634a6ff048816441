import io
import zipfile
from datetime import datetime

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pibench import tables
from pibench.errors import BadInput
from pibench.tables import read_table, table_bytes, write_table

REQUIRED = ("question", "answer")
CLEAN = 'question,answer\n"two\nlines",007\n首都\u2028は,NA\nbig,1e5\nhalf,1/2\nnone,\n'
ROWS = [("two\nlines", "007"), ("首都\u2028は", "NA"), ("big", "1e5"), ("half", "1/2"), ("none", "")]


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv"):
        path = tmp_path / f"table{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, REQUIRED)

    return read


def pairs(table):
    return [(row["question"], row["answer"]) for row in table.rows]


def workbook(*rows, answer_formats=()):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for line, number_format in enumerate(answer_formats, 2):
        book.active.cell(line, 2).number_format = number_format
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("question,answer", " Question ,ANSWER ,,"),
        '"My" questions, May\n,\n\n' + CLEAN + ",\n\n",
        CLEAN.replace("big", "question,answer\nbig"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    assert pairs(read(content)) == ROWS


def test_rows_know_the_line_on_which_they_start(read):
    assert [row.line for row in read("Title\n\n" + CLEAN).rows] == [4, 6, 7, 8, 9]
    assert [row.line for row in read(workbook(["Title"], [], REQUIRED, [], ["q"]), ".xlsx").rows] == [5]
    assert [row.line for row in read('[\n{"question":\n1},\n{"answer": 2}]', ".json").rows] == [2, 4]


def test_json_values_keep_their_spelling_and_gaps_are_empty(read):
    lines = '{"Question": 1e5, "answer": 1.50}\n{"question": {"a": [1]}, "answer": NaN}\n{"answer": true}'
    assert pairs(read(lines, ".jsonl")) == [("1e5", "1.50"), ('{"a": [1]}', ""), ("", "true")]


def test_a_workbooks_cells_read_as_they_are_shown(read):
    values = [7, 0.25, datetime(2024, 3, 1), 0.1 + 0.2, True]
    content = workbook(REQUIRED, *(["q", one] for one in values), answer_formats=["000", "0%", "yyyy-mm-dd"])
    assert [row["answer"] for row in read(content, ".xlsx").rows] == [
        "007",
        "25%",
        "2024-03-01",
        "0.3",
        "TRUE",
    ]


def test_a_formula_reads_as_its_saved_result(read):
    saved = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(workbook(REQUIRED, ["q", "=1+1"])))
    with zipfile.ZipFile(saved, "w") as archive:
        for name in source.namelist():
            part = source.read(name)
            archive.writestr(name, part.replace(b"<v />", b"<v>2</v>").replace(b"<v></v>", b"<v>2</v>"))
    assert pairs(read(saved.getvalue(), ".xlsx")) == [("q", "2")]


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        ("", ".csv", "is empty"),
        ("question;reply\n", ".csv", "no column named answer. Found 'question', 'reply'"),
        ("question,answer,Answer\n", ".csv", "more than one column is named 'answer'"),
        ("question,answer\na,b,c\nd,e\nf,g,h\n", ".csv", r"line 2: 3 cells.*\n.*line 4"),
        ('question,answer\n"open,1\nnext,2\n', ".csv", "line 2: a quoted cell is not closed"),
        ("question,answer\ncafé,1".encode("cp1252"), ".csv", "not UTF-8 .line 2"),
        ("question,answer\na,1\nTotal,\n", ".csv", "line 3, looks like a total"),
        ("question,answer" + "".join(f",c{n}" for n in range(999)) + "\na", ".csv", "1,000 columns"),
        ('{"answer": 1, "answer": 2}', ".jsonl", "appears twice"),
        ('[{"question": 1, "answer": 2},', ".json", "cut short"),
        ("[[1, 2]]", ".json", "expected an object"),
        ('{"answer":' + "[" * 101 + "]" * 101 + "}", ".json", "deeper than 100"),
        ('{"answer":' + "[" * 100_000, ".json", "deeper than 100"),
        ("question,answer", ".xlsx", "not a readable workbook"),
        (workbook(REQUIRED, ["a", "=1+1"], ["b", "#NAME?"]), ".xlsx", r"row 2.*formula.*\n.*row 3.*#NAME"),
        (workbook(REQUIRED, ["a", datetime(2024, 1, 2)], answer_formats=["d-mmm"]), ".xlsx", "no year"),
        ("", ".ods", "Save it as"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(read, content, suffix, cause):
    with pytest.raises(BadInput, match=cause):
        read(content, suffix)


def test_size_is_limited_packed_and_unpacked(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(BadInput, match="500,000,000 bytes"):
        read_table(tmp_path / "huge.csv", REQUIRED)
    monkeypatch.setattr("pibench.tables.workbook.MAX_BYTES", 30_000)
    with pytest.raises(BadInput, match="bytes unpacked"):
        read(workbook(REQUIRED, ["a" * 30_000]), ".xlsx")


def test_decimal_commas_are_read_and_thousands_are_never_guessed(read):
    assert read("question;answer\na;0,5\nb;1,234\nc;\n").numbers("answer") == [0.5, 1.234, None]
    assert read("question,answer\na,1.234\n").numbers("answer") == [1.234]
    with pytest.raises(BadInput, match=r"line 2.*thousands.*\n.*line 3: 'nan'"):
        read("question;answer\na;1,234\nb;nan\n").numbers("answer")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".json", ".jsonl"])
@settings(derandomize=True, max_examples=5, deadline=None, database=None)
@given(texts=st.lists(st.text("='+-@ \t\r\n\",;_x0é\x00\u2028😀"), min_size=20, max_size=40))
@example(texts=["=1+1", "'=1", "''=1", "=A1&'x'", "#N/A", "007", "_x0041_x0042_", " a ", "a\r\nb"])
def test_text_comes_back_unchanged(tmp_path_factory, suffix, texts):
    path, rows = tmp_path_factory.getbasetemp() / f"written{suffix}", [("q", text) for text in texts]
    write_table(path, REQUIRED, rows)
    assert pairs(read_table(path, REQUIRED)) == rows


def test_text_is_never_written_as_a_formula():
    assert table_bytes(".csv", ["a", "b"], [["=1", -1], [" @x", None]]) == b'"a","b"\n"\'=1",-1\n"\' @x",""\n'
    cell = openpyxl.load_workbook(io.BytesIO(table_bytes(".xlsx", ["a"], [["=1+1"]]))).active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_a_users_own_quotation_marks_are_kept(read):
    assert pairs(read("question,answer\n'+' does what?,'=='\n")) == [("'+' does what?", "'=='")]


def test_a_cell_too_long_for_a_workbook_is_refused_and_not_cut():
    with pytest.raises(BadInput, match="Row 2"):
        table_bytes(".xlsx", ["a"], [["😀" * 20_000]])


def test_a_workbook_keeps_the_zeros_that_it_shows_and_the_digits_that_it_hides(read):
    content = workbook(REQUIRED, ["a", 3.1], ["b", 3.14159], answer_formats=["0.00", "0.00"])
    assert pairs(read(content, ".xlsx")) == [("a", "3.10"), ("b", "3.14159")]


def test_a_users_own_column_keeps_its_heading_when_rewritten(read):
    assert read("Question,Answer,My Notes\nq,a,n").to_rewrite(REQUIRED) == [
        {"question": "q", "answer": "a", "My Notes": "n"}
    ]
