"""One valid bank line of each single-turn kind, and a study around any lines."""

import json

from pibench.study import Study

SOURCE = {"id": "S1", "doi": "10.5555/Joint", "text": "The joint held at 25 MPa. 试样稳定。"}
QUOTE = {"quote": "held at 25 MPa", "start": 10, "end": 24}
FAN = {"type": "object", "properties": {"level": {"type": "integer"}}, "required": ["level"]}

LINES = {
    "json": {"case_groups": ["bolts"], "prompt": "How many bolts?", "reference": {"bolts": 6}},
    "text": {"case_groups": ["bolts"], "prompt": "Why six?", "reference": "For symmetry."},
    "tool_calls": {
        "case_groups": ["fan"],
        "tools": [{"name": "set_fan", "parameters": FAN}],
        "conversation": [
            {"role": "user", "content": "Raise the fan until it is cool."},
            {"role": "assistant", "tool_calls": [{"name": "set_fan", "arguments": {"level": 1}}]},
            {"role": "tool", "name": "set_fan", "content": {"cool": False}},
            {"role": "user", "content": "Go on."},
        ],
        "reference": [{"name": "set_fan", "arguments": {"level": 2}}],
    },
    "evidence_card": {
        "sources": [SOURCE],
        "question": "What held?",
        "reference": QUOTE | {"source_id": "S1", "quantities": ["25 MPa"]},
    },
    "citation": {"source": SOURCE, "question": "What held?", "reference": QUOTE},
}


def line(kind, **changes):
    return {"kind": kind, "id": kind, **LINES[kind], **changes}


def study_of(folder, lines, training=None):
    protocol = {
        "title": "Banks",
        "arms": [{"name": "base", "model": "model"}],
        "tasks": {"test": {"bank": "data/test.jsonl", "max_new_tokens": 64}},
        "training": [] if training is None else ["data/training.jsonl"],
    }
    (folder / "data").mkdir(parents=True, exist_ok=True)
    (folder / "protocol.json").write_text(json.dumps(protocol))
    for name, some in (("test", lines), ("training", training or [])):
        (folder / "data" / f"{name}.jsonl").write_text("".join(json.dumps(one) + "\n" for one in some))
    return Study(folder)
