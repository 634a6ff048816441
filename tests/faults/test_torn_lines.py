"""A journal whose last line was cut, as by a power failure."""

import pytest

from pibench import storage
from pibench.errors import BadInput
from pibench.journal import Journal
from pibench.records import Message


@pytest.mark.parametrize(
    ("command", "journal"),
    [
        ("run", "study/runs/records.jsonl"),
        ("diagrams", "pibench-diagrams/runs/records.jsonl"),
        ("bank-build", "builds/journal/records.jsonl"),
        ("rag", "runs/journal/records.jsonl"),
        ("rag", "runs/journal/embeddings.jsonl"),
        ("review-lock", "audits/events.jsonl"),
    ],
)
def test_the_torn_entry_is_made_again_and_the_result_is_the_same(user, command, journal):
    folder = user.folder_for(command)
    whole, before = user.result(folder, command), (folder / journal).read_bytes()
    (folder / journal).write_bytes(before[:-7])
    assert user.result(folder, command) == whole
    after = (folder / journal).read_bytes().splitlines()
    assert (after[:-1], type(storage.parse(after[-1], journal))) == (before.splitlines()[:-1], dict)


def test_a_cut_at_any_byte_keeps_exactly_the_whole_entries(tmp_path):
    entries = [Message("user", text) for text in ("合金\n", "😀\u2028")]
    content, journal = storage.lines_bytes(entries), Journal(tmp_path / "log.jsonl", Message)
    for size in range(len(content) + 1):
        journal.path.write_bytes(content[:size])
        journal.append(entries[0])
        assert journal.read() == [*entries[: content.count(b"\n", 0, size)], entries[0]]


def test_damage_before_the_last_line_is_named_and_never_skipped(tmp_path):
    line, journal = storage.lines_bytes([Message("user", "a")]), Journal(tmp_path / "log.jsonl", Message)
    journal.path.write_bytes(line + b"\0" * 9 + b"\n" + line)
    with pytest.raises(BadInput, match=r"log\.jsonl(?s:.*)line 2"):
        journal.read()
