"""A shipped item, and ways to play it with one thing changed."""

import json
from pathlib import Path

from pibench.banks import read_bank
from pibench.study.protocol import Budgets, Task
from pibench.tasks.attempt import rehearse
from pibench.tasks.item import Reply

DATA = Path(__file__).resolve().parents[2] / "data"
BANK = read_bank(DATA / "banks/workflow.jsonl")
TRAINING = read_bank(DATA / "training/workflow.jsonl")
GARNET, MAGNESIA = BANK[0], TRAINING[0]
INPUTS, EVIDENCE, PLAN, TOOLS, DELIVERY = IDEAL = GARNET.reference_outputs()
FULL_SIZE = {
    "item_tokens": 65536,
    "model_calls": 20,
    "tool_requests": 8,
    "corrections": 4,
    "graph_steps": 200,
    "seconds": 3600,
}


def task(max_new_tokens=8192, **budgets):
    return Task(bank="data/bank.jsonl", max_new_tokens=max_new_tokens, budgets=Budgets(**FULL_SIZE | budgets))


def play(*replies, item=GARNET, **limits):
    return rehearse(item, task(**limits), replies)


def each(texts, **fields):
    return [Reply(text=text, **fields) for text in texts]


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def convert(value, source, target):
    return call("convert", value=value, **{"from": source, "to": target})


def calls(*some):
    return json.dumps({"tool_calls": some})


def changed(turn, **fields):
    return json.dumps(json.loads(turn) | fields)


def claiming(text, *cites):
    return changed(DELIVERY, claims=[{"text": text, "cites": cites}])


def nodes(trail):
    return [step.node for step in trail.steps]


def rejections(trail):
    return [step.detail["rejected"] for step in trail.steps if "rejected" in step.detail]


def ending(trail):
    last = trail.steps[-1]
    return "delivered" if last.node == "deliver" else (last.detail["outcome"], last.detail["budget"])


def results(trail):
    return [result for step in trail.steps if step.node == "run_tools" for result in step.detail["results"]]
