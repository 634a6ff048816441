"""The next tool calls in a conversation. Every model gets the same plain-text protocol."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from random import Random
from typing import Any, ClassVar, Literal

from attrs import field, frozen

import scoring
from pibench import storage
from pibench.records import Message
from pibench.study.protocol import Task
from pibench.tasks.item import Exhibit, Probe
from pibench.tasks.probes import call_probes
from pibench.tasks.single_turn import Judgement, SingleTurnItem, group_keys, json_text
from scoring import references, schemas

INSTRUCTION = (
    'Reply with the next tool calls as JSON only: {"tool_calls": [{"name": "...", "arguments": {...}}]}. '
    "Leave the list empty if no tool is needed."
)
MAX_CALLS = 200


@frozen(kw_only=True)
class Tool:
    name: str
    description: str = ""
    parameters: dict[str, Any] = field(factory=dict)

    def text(self) -> str:
        about = f": {self.description}" if self.description else ""
        return f"{self.name}{about}\n{json_text(self.parameters)}"


@frozen
class Call:
    name: str
    arguments: dict[str, Any]


@frozen(kw_only=True)
class Turn:
    """Text from the user, text or calls from the assistant, or any JSON value from the tool `name`."""

    role: Literal["user", "assistant", "tool"]
    content: Any = None
    tool_calls: tuple[Call, ...] | None = None
    name: str | None = None

    def __attrs_post_init__(self) -> None:
        if (self.role == "tool") != (self.name is not None):
            raise ValueError("a tool turn needs a name, and no other turn takes one")
        if self.tool_calls is not None and (self.role != "assistant" or self.content is not None):
            raise ValueError("tool_calls belong in an assistant turn that has no content")
        if self.role != "tool" and self.tool_calls is None and not isinstance(self.content, str):
            raise ValueError(f"a {self.role} turn needs text as its content")

    def text(self) -> str:
        if self.role == "tool":
            return f"Result of {self.name}: {json_text(self.content)}"
        return str(self.content) if self.tool_calls is None else json_text(_protocol(self.tool_calls))


def _protocol(calls: tuple[Call, ...]) -> dict[str, Any]:
    return {"tool_calls": [{"name": call.name, "arguments": call.arguments} for call in calls]}


@frozen(kw_only=True)
class ToolCallsItem(SingleTurnItem):
    kind = "tool_calls"
    meanings: ClassVar = {
        "valid": "it is a list of calls in the form asked for",
        "schema": "every call fits an offered tool",
        "names": "it calls the right tools",
        "correct": "it makes the right calls, with the right arguments",
    }

    case_groups: tuple[str, ...] = ()
    tools: tuple[Tool, ...]
    conversation: tuple[Turn, ...]
    reference: tuple[Call, ...]

    def cluster_keys(self) -> tuple[str, ...]:
        return group_keys(self.case_groups)

    def texts(self) -> tuple[str, ...]:
        return ("\n".join(turn.text() for turn in self.conversation),)

    def problems(self, task: Task) -> Iterator[str]:
        roles = [turn.role for turn in self.conversation]
        if roles[:1] != ["user"] or roles[-1] == "assistant":
            yield f"conversation: must start with the user and end with the user or a tool, found {roles}"
        if len(self.reference) > MAX_CALLS:
            yield f"reference: expected at most {MAX_CALLS} calls, found {len(self.reference)}"
        elif unusable := list(self._definition_problems()):
            yield from unusable
        else:
            wanted, tools = _protocol(self.reference), self._plain_tools()
            accepted = (references.example(wanted), *references.variations(wanted))
            errors = dict.fromkeys(scoring.check_calls(calls, tools) for calls in accepted)
            yield from (f"reference: {error}" for error in errors if error)

    def _definition_problems(self) -> Iterator[str]:
        for name, count in Counter(tool.name for tool in self.tools).items():
            if count > 1:
                yield f"tools: {count} tools are named {name!r}"
        for place, tool in enumerate(self.tools):
            if problem := schemas.schema_problem(tool.parameters):
                yield f"tools[{place}].parameters: {problem}"
        for place, call in enumerate(self.reference):
            yield from references.reference_problems(call.arguments, f"reference[{place}].arguments")

    def _plain_tools(self) -> list[dict[str, Any]]:
        return [{"name": tool.name, "parameters": tool.parameters} for tool in self.tools]

    def messages(self) -> tuple[Message, ...]:
        """Strictly alternating user and assistant text, which is all that every chat template accepts."""
        turns = (Turn(role="user", content=f"{INSTRUCTION}\n\n{self._tools_text()}"), *self.conversation)
        return tuple(
            Message("assistant" if by_model else "user", "\n\n".join(turn.text() for turn in run))
            for by_model, run in groupby(turns, key=lambda turn: turn.role == "assistant")
        )

    def _tools_text(self) -> str:
        return "\n".join(["Tools:", *(tool.text() for tool in self.tools)])

    def judge(self, output: str) -> Judgement:
        return scoring.score_tool_calls(output, self._plain_tools(), _protocol(self.reference)["tool_calls"])

    def show(self, answer: str | None) -> Exhibit:
        turns = (f"{turn.role}: {turn.text()}" for turn in self.conversation)
        question = "\n\n".join([self._tools_text(), *turns])
        return Exhibit(question=question, reference=json_text(_protocol(self.reference)), answer=answer)

    def reference_outputs(self) -> tuple[str, ...]:
        return (json_text(references.example(_protocol(self.reference))),)

    def content_probes(self, random: Random) -> Iterator[Probe]:
        return call_probes(self, storage.plain(self.reference), random)
