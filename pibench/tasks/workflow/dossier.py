"""What has been accepted so far in one attempt, and what a reply can be rejected for."""

import re
from typing import Any, Literal

from attrs import define, field, frozen

from pibench.tasks.item import Outcome, Span
from pibench.tasks.workflow.inputs import Inputs
from pibench.tasks.workflow.tools import TOOLS, Finding, Refusal
from scoring.answers import END_MARKERS

FaultKind = Literal[
    "malformed", "empty", "unfinished_thinking", "cut_off", "unsupported", "invented_result", "too_many_tools"
]

_MARKER = re.compile("|".join([r"<\|\w{1,40}\|>|</?think>|<start_of_turn>", *map(re.escape, END_MARKERS)]))


def defused(text: str) -> str:
    """A model's words, unable to pass for a turn, a heading or a tool result, or to name their template."""
    return " ".join(_MARKER.sub(" ", text).split()).encode(errors="backslashreplace").decode()


class Fault(Exception):
    """Why a reply is rejected. `message` goes back to the model."""

    def __init__(self, kind: FaultKind, message: str) -> None:
        self.kind = kind
        self.message = defused(message)

    @property
    def outcome(self) -> Outcome:
        """How the item ends when no correction is left. A well-formed reply has only run out of budget."""
        match self.kind:
            case "unsupported" | "invented_result" | "too_many_tools":
                return "over_budget"
            case _:
                return self.kind


@frozen
class Result:
    """One tool request. After a refusal, the finding holds only the reason."""

    id: str
    name: str
    arguments: dict[str, Any]
    refused: bool
    finding: Finding

    def line(self) -> str:
        return f"{self.id}: {'refused: ' if self.refused else ''}{defused(self.finding.text)}"


@frozen
class Plan:
    hypothesis: str
    controls: str
    measurements: str


@frozen
class Claim:
    text: str
    cites: tuple[str, ...]


@frozen
class Delivery:
    """`quotes` holds the gathered evidence by source id."""

    claims: tuple[Claim, ...]
    plan: Plan
    limits: str
    quotes: dict[str, Span]
    results: tuple[Result, ...]

    def spans_behind(self, claim: Claim) -> tuple[Span, ...]:
        citable = {name: (span,) for name, span in self.quotes.items()} | {
            result.id: result.finding.spans for result in self.results
        }
        return tuple(dict.fromkeys(span for name in claim.cites for span in citable[name]))


@define
class Dossier:
    inputs: Inputs
    quotes: dict[str, Span] = field(factory=dict)
    plan: dict[str, str] = field(factory=dict)
    requested: list[dict[str, Any]] = field(factory=list)
    results: list[Result] = field(factory=list)
    delivery: Delivery | None = None

    def run_requested_tools(self) -> list[Result]:
        known = len(self.results)
        for call in self.requested:
            name, arguments = call["name"], call["arguments"]
            try:
                refused, finding = False, TOOLS[name].run(self.inputs, arguments)
            except Refusal as refusal:
                refused, finding = True, Finding(str(refusal))
            self.results.append(Result(f"T{len(self.results) + 1}", name, arguments, refused, finding))
        return self.results[known:]
