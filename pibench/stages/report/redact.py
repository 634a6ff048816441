"""A copy of a study with digests in place of its questions, images and outputs.

The copy is an ordinary study whose records hold only the option that was read from each output. So it gets
the same verdicts and statistics from the same code, and `check` needs nothing else to recompute them.
"""

from collections.abc import Iterator
from pathlib import Path

import attrs

import scoring
from pibench import disk, storage
from pibench.banks import bank_bytes, read_banks
from pibench.errors import BadInput
from pibench.records import Record
from pibench.stages.report import snapshot
from pibench.stages.score import Scored, Scores
from pibench.study import Study
from pibench.tasks.attempt import Attempt
from pibench.tasks.diagram import DiagramItem
from pibench.tasks.item import Item, Trail

# Texts that lead to these outcomes. Any other outcome follows from the finish reason, or from no option.
_STAND_INS = {"empty": "", "unfinished_thinking": "<think>"}
_NO_OPTION = "(withheld)"


def _diagram_item(item: Item) -> DiagramItem:
    if not isinstance(item, DiagramItem):
        raise BadInput(f"Only diagram questions can be redacted, and {item.id} is of the kind {item.kind}.")
    return item


def _redacted_record(study: Study, scored: Scored) -> Record:
    """Its `prompt_sha256` is the digest of the whole record that it stands for."""
    attempt, outcome = scored.attempt, scored.verdict.outcome
    item, [record], [reply] = _diagram_item(attempt.item), attempt.records, attempt.trail.replies
    task = study.protocol.tasks[attempt.task]
    [request] = Attempt(attempt.arm, attempt.task, task, item.redacted(), attempt.setup, Trail()).requests
    option = scoring.extract_choice(reply.text, item.choices) if outcome == "answered" else None
    return attrs.evolve(
        record,
        request=request.digest,
        text=option or _STAND_INS.get(outcome, _NO_OPTION),
        token_ids=(),
        logprobs=(),
        unlisted_tokens=record.output_tokens,
        prompt_sha256=record.science(),
        thinking_open=False,
        served=record.served and attrs.evolve(record.served, reasoning=""),
    )


def redacted_copy(study: Study, scores: Scores, folder: Path) -> Study:
    protocol = attrs.evolve(study.protocol, private=False, redacted=True, training=())
    if protocol.imported_arms:
        raise BadInput("A study with imported outputs cannot be redacted.")
    banks = {
        name: [_diagram_item(item).redacted() for item in items] for name, items in read_banks(study).items()
    }
    # The scorer audit quotes questions, and a review their answers.
    public = ("configs/", "lock/", "audits/events.jsonl", "audits/missing", "runs/run.json")
    for name, content in snapshot.contents(study, scores).items():
        name = name.removeprefix(f"{snapshot.FOLDER}/")
        if name.startswith(public) or isinstance(content, snapshot.AdapterFile):
            snapshot.write(study, content, folder / name)
    storage.write_json(folder / "configs/protocol.json", protocol)
    for name, task in protocol.tasks.items():
        disk.write(folder / task.bank, bank_bytes(banks[name]))
    copy = Study(folder)
    disk.write(
        copy.records.path, storage.lines_bytes(_redacted_record(study, one) for one in scores.attempts)
    )
    storage.write_json(copy.lock_path, attrs.evolve(study.lock(), files=copy.digests(), protocol=protocol))
    return copy


def differences_from(private: Study, redacted: Study, scores: Scores) -> Iterator[str]:
    """Rescore the withheld outputs on the withheld questions, and compare with the copy's records."""
    items = {one.digest: one for bank in read_banks(private).values() for one in map(_diagram_item, bank)}
    records = {record.request: record for record in private.records.read()}
    for public in (scored.attempt for scored in scores.attempts):
        where, shown = f"{public.arm}, {public.item.id}", _diagram_item(public.item)
        if (item := items.get(shown.withheld or "")) is None or item.redacted() != shown:
            yield f"{where}: the data hold no such question"
            continue
        attempt = Attempt(
            public.arm, public.task, redacted.protocol.tasks[public.task], item, public.setup, Trail()
        )
        attempt.catch_up(records)
        if attempt.request:
            yield f"{where}: the data hold no output"
        elif (
            _redacted_record(redacted, Scored(attempt, "", item.score(attempt.trail))).science()
            != public.records[0].science()
        ):
            yield f"{where}: the output in the data is another, or states another option"
