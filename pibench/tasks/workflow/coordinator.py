"""The state graph that takes a model through one item, and the budgets that bound it."""

from collections.abc import Callable, Generator
from typing import Any

from pibench import storage
from pibench.records import Message
from pibench.study.protocol import Budgets
from pibench.tasks.item import Ask, Conversation, Outcome, Reply, Step, Trail
from pibench.tasks.workflow import prompts
from pibench.tasks.workflow.dossier import Dossier, Fault
from pibench.tasks.workflow.inputs import Inputs
from pibench.tasks.workflow.validation import Stage, validate

START = "check_inputs"

# Node -> what happened there -> next node. Any budget can also end the item, with a `stop` record.
GRAPH: dict[str, dict[str, str]] = {
    "check_inputs": {"replied": "validate"},
    "gather_evidence": {"replied": "validate"},
    "plan": {"replied": "validate"},
    "request_tools": {"replied": "validate"},
    "draft_delivery": {"replied": "validate"},
    "correct": {"replied": "validate"},
    "validate": {
        "inputs": "gather_evidence",
        "evidence": "plan",
        "plan": "request_tools",
        "tool_calls": "run_tools",
        "delivery": "deliver",
        "rejected": "correct",
    },
    "run_tools": {"ran": "draft_delivery"},
    "deliver": {},
}

_STAGE_OPENED_BY: dict[str, Stage] = {
    "check_inputs": "inputs",
    "gather_evidence": "evidence",
    "plan": "plan",
    "request_tools": "tool_calls",
    "draft_delivery": "delivery",
}
_INSTRUCTIONS: dict[Stage, str] = {
    "inputs": prompts.INPUTS,
    "evidence": prompts.EVIDENCE,
    "plan": prompts.PLAN,
    "tool_calls": prompts.TOOLS,
    "delivery": prompts.DELIVERY,
}

Happened = tuple[str, dict[str, Any]]


class _Stop(Exception):
    def __init__(self, outcome: Outcome, reason: str, budget: str | None = None) -> None:
        self.detail = {"outcome": outcome, "reason": reason, "budget": budget}


class Coordinator:
    """One attempt. Its asks and steps follow from the replies alone."""

    def __init__(self, inputs: Inputs, max_new_tokens: int, budgets: Budgets, trail: Trail) -> None:
        self._max_new_tokens = max_new_tokens
        self._budgets = budgets
        self._trail = trail
        self._dossier = Dossier(inputs)
        self._messages: tuple[Message, ...] = ()
        self._replies: list[Reply] = []
        self._stage: Stage = "inputs"
        self._fault: Fault | None = None
        self._corrections = 0
        self._fresh_results: list[str] = []

    def run(self) -> Conversation:
        rules: dict[str, Callable[[], Happened]] = {
            "validate": self._validate,
            "run_tools": self._run_tools,
            "deliver": self._deliver,
        }
        node: str | None = START
        try:
            while node is not None:
                self._admit(node)
                event, detail = rules[node]() if node in rules else (yield from self._ask(node))
                self._trail.steps.append(Step(node, detail))
                node = GRAPH[node][event] if GRAPH[node] else None
        except _Stop as stop:
            self._trail.steps.append(Step("stop", stop.detail))

    @property
    def _requests_left(self) -> int:
        return self._budgets.tool_requests - len(self._dossier.results)

    def _admit(self, node: str) -> None:
        taken = len(self._trail.steps)
        # The clock is read first and once a step, so that a replayed cut falls where the real one did.
        if self._trail.out_of_time(self._budgets.seconds):
            raise _Stop("over_budget", f"The clock ran out after step {taken}, before {node}.", "seconds")
        if self._replies and self._replies[-1].finish_reason == "over_context":
            raise _Stop("over_context", f"The conversation outgrew the context at the {self._stage} stage.")
        self._require("graph_steps", taken)

    def _require(self, budget: str, used: int) -> None:
        limit = getattr(self._budgets, budget)
        if used >= limit:
            reason = f"The budget {budget} = {limit} was used up at the {self._stage} stage."
            raise _Stop("over_budget", reason, budget)

    def _ask(self, node: str) -> Generator[Ask, Reply, Happened]:
        self._stage = _STAGE_OPENED_BY.get(node, self._stage)
        generated = sum(reply.output_tokens for reply in self._replies)
        self._require("item_tokens", generated)
        self._require("model_calls", len(self._replies))
        self._messages += (Message("user", self._correction() if node == "correct" else self._prompt()),)
        allowed = min(self._max_new_tokens, self._budgets.item_tokens - generated)
        reply = yield Ask(self._messages, allowed)
        self._replies.append(reply)
        self._messages += (Message("assistant", reply.text),)
        return "replied", {"max_new_tokens": allowed, "output_tokens": reply.output_tokens}

    def _prompt(self) -> str:
        if self._stage == "inputs":
            return prompts.opening(self._dossier.inputs)
        if self._stage == "delivery":
            return prompts.after_tools(self._fresh_results, self._requests_left)
        return _INSTRUCTIONS[self._stage]

    def _correction(self) -> str:
        assert self._fault is not None
        if self._corrections >= self._budgets.corrections:
            reason = f"No correction was left at the {self._stage} stage: {self._fault.message}"
            budget = "tool_requests" if self._fault.kind == "too_many_tools" else "corrections"
            raise _Stop(self._fault.outcome, reason, budget)
        self._corrections += 1
        return prompts.correction(self._fault.message, _INSTRUCTIONS[self._stage])

    def _validate(self) -> Happened:
        try:
            accepted, content = validate(self._replies[-1], self._stage, self._dossier, self._requests_left)
        except Fault as fault:
            self._fault = fault
            return "rejected", {"stage": self._stage, "rejected": fault.kind, "fault": fault.message}
        return accepted, {"stage": self._stage, "accepted": accepted, "content": content}

    def _run_tools(self) -> Happened:
        results = self._dossier.run_requested_tools()
        self._fresh_results = [result.line() for result in results]
        return "ran", {"results": [storage.plain(result) for result in results]}

    def _deliver(self) -> Happened:
        return "delivered", storage.plain(self._dossier.delivery)
