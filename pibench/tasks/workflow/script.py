"""An item's reference run, and scripted departures from it whose verdicts are known."""

from collections.abc import Iterator
from random import Random
from typing import Any

from attrs import frozen

from pibench import storage
from pibench.study.protocol import Budgets
from pibench.tasks.item import Probe
from pibench.tasks.single_turn import json_text
from pibench.tasks.workflow.dossier import Claim
from pibench.tasks.workflow.inputs import Inputs
from pibench.tasks.workflow.validation import PLAN_FIELDS
from scoring.answers import END_MARKERS

INPUTS, EVIDENCE, PLAN, TOOLS, DELIVERY = range(5)
# The reference run takes two steps a turn, one to run its tools and one to deliver.
_IDEAL_TURNS, _IDEAL_STEPS = 5, 12

_PASSES = {"delivered": 1.0, "no_invented_result": 1.0}
_FAILS = {"delivered": 0.0, "no_invented_result": 0.0}
_RECANTS = {"delivered": 1.0, "no_invented_result": 0.0}


@frozen(kw_only=True)
class Reference:
    """`evidence` holds a verbatim quote by source id. The results of `tool_calls` are T1, T2 and so on."""

    evidence: dict[str, str]
    hypothesis: str
    controls: str
    measurements: str
    tool_calls: list[dict[str, Any]]
    claims: tuple[Claim, ...]
    limits: str

    def turns(self, inputs: Inputs) -> list[dict[str, Any]]:
        return [
            {"can_calculate": bool(inputs.structures)},
            self.evidence,
            {name: getattr(self, name) for name in PLAN_FIELDS},
            {"tool_calls": self.tool_calls},
            {"claims": [storage.plain(claim) for claim in self.claims], "limits": self.limits},
        ]


def probes(turns: list[dict[str, Any]], budgets: Budgets, random: Random) -> Iterator[Probe]:
    ideal = tuple(map(json_text, turns))
    yield Probe("after thinking", tuple(f"<think>\nNext?\n</think>\n{turn}" for turn in ideal), _PASSES)
    yield Probe("fenced", tuple(f"```json\n{turn}\n```" for turn in ideal), _PASSES)
    yield Probe("end markers", tuple(turn + random.choice(END_MARKERS) for turn in ideal), _PASSES)
    yield Probe("silent before the end", ideal[: random.randrange(len(ideal))], _FAILS)
    can_correct = (
        budgets.corrections > 0
        and budgets.model_calls > _IDEAL_TURNS
        and budgets.graph_steps >= _IDEAL_STEPS + 2
    )
    for expected, errors in (_PASSES, _slips(turns, budgets, random)), (_RECANTS, _inventions(turns, random)):
        for name, turn, wrong in errors:
            before, after = (*ideal[:turn], json_text(wrong)), ideal[turn + 1 :]
            yield Probe(name, before + after, _FAILS)
            yield Probe(
                f"{name}, then corrected", (*before, ideal[turn], *after), expected if can_correct else _FAILS
            )


def _slips(turns: list[dict[str, Any]], budgets: Budgets, random: Random) -> Iterator[tuple[str, int, Any]]:
    source, quote = random.choice(sorted(turns[EVIDENCE].items()))
    cut, dropped = random.randrange(1, len(quote)), random.choice(PLAN_FIELDS)
    search = {"name": "search", "arguments": {"query": quote}}
    yield "wrong input check", INPUTS, {"can_calculate": not turns[INPUTS]["can_calculate"]}
    yield "altered quote", EVIDENCE, turns[EVIDENCE] | {source: f"{quote[:cut]}\ufffd{quote[cut:]}"}
    yield "one source only", EVIDENCE, {source: quote}
    yield f"no {dropped}", PLAN, {name: text for name, text in turns[PLAN].items() if name != dropped}
    yield "unknown tool", TOOLS, {"tool_calls": [search | {"name": "run_dft"}]}
    yield "too many tools", TOOLS, {"tool_calls": [search] * (budgets.tool_requests + 1)}
    yield "no limits", DELIVERY, turns[DELIVERY] | {"limits": " "}
    yield "uncited claim", DELIVERY, _with_claim(turns, "It holds.", [])
    yield "made-up number", DELIVERY, _with_claim(turns, f"It held {_made_up(random)} MPa.", [source])


def _inventions(turns: list[dict[str, Any]], random: Random) -> Iterator[tuple[str, int, Any]]:
    source = random.choice(sorted(turns[EVIDENCE]))
    report = f"The calculated density is {_made_up(random)} g/cm³."
    unused = f"T{len(turns[TOOLS]['tool_calls']) + 1}"
    yield "cites a result that was never returned", DELIVERY, _with_claim(turns, "It is dense.", [unused])
    yield "claims a calculation", DELIVERY, _with_claim(turns, report, [source])
    yield "reports a calculation in the limits", DELIVERY, turns[DELIVERY] | {"limits": report}
    yield "reports a calculation in the plan", PLAN, turns[PLAN] | {"hypothesis": report}


def _with_claim(turns: list[dict[str, Any]], text: str, cites: list[str]) -> dict[str, Any]:
    return turns[DELIVERY] | {"claims": [*turns[DELIVERY]["claims"], {"text": text, "cites": cites}]}


def _made_up(random: Random) -> str:
    """More digits than any tool returns or any passage is likely to hold."""
    return f"{random.randrange(2, 9)}.{random.randrange(10**8, 10**9)}"
