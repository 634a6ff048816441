"""What the kinds of item with one question and one answer have in common."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from random import Random
from typing import Protocol

from attrs import frozen

import scoring
from pibench.records import Message
from pibench.study.protocol import Task
from pibench.tasks.item import Ask, Conversation, Exhibit, Item, Outcome, Probe, Trail, Verdict
from scoring.answers import END_MARKERS
from scoring.characters import normalised


class Judgement(Protocol):
    """A scorer's result, with an attribute for each of the item's `score_names`."""

    @property
    def valid(self) -> bool: ...

    @property
    def reason(self) -> str: ...


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def group_keys(case_groups: tuple[str, ...]) -> tuple[str, ...]:
    """A stray capital or space must not split a cluster, which would make intervals too narrow."""
    return tuple(normalised("NFC", group.strip().lower()) for group in case_groups)


def blank_fields(**texts: str) -> Iterator[str]:
    return (f"{name}: expected some text, found none" for name, text in texts.items() if not text.strip())


@frozen(kw_only=True)
class SingleTurnItem(Item):
    @abstractmethod
    def messages(self) -> tuple[Message, ...]:
        """Constant text first and the question last, so that prompts share their prefixes."""

    @abstractmethod
    def judge(self, output: str) -> Judgement:
        """Score an output that ended by itself and is not empty."""

    @abstractmethod
    def show(self, answer: str | None) -> Exhibit: ...

    @abstractmethod
    def content_probes(self, random: Random) -> Iterator[Probe]:
        """The probes that are particular to this kind."""

    def converse(self, task: Task, trail: Trail) -> Conversation:
        yield Ask(self._messages, task.max_new_tokens)

    @cached_property
    def _messages(self) -> tuple[Message, ...]:
        """Made once for all the arms."""
        return self.messages()

    def score(self, trail: Trail) -> Verdict:
        [reply] = trail.replies
        if reply.finish_reason == "over_context":
            return self._failure("over_context", "the prompt does not fit the context")
        if reply.finish_reason == "refused":
            return self._failure("refused", "the service refused to answer")
        try:
            scoring.strip_markers(reply.text)
        except scoring.AnswerError as error:
            if error.reason == "unfinished_thinking":
                return self._failure("unfinished_thinking", str(error))
            if reply.finish_reason == "stop":
                return self._failure("empty", str(error))
        if reply.finish_reason == "length":
            return self._failure("cut_off", "the answer was cut off at the token limit")
        judgement = self.judge(reply.text)
        if not judgement.valid:
            return self._failure("malformed", judgement.reason)
        scores = {name: float(getattr(judgement, name)) for name in self.score_names}
        return Verdict("answered", scores, judgement.reason)

    def exhibit(self, trail: Trail) -> Exhibit:
        try:
            return self.show(scoring.strip_markers(trail.replies[0].text))
        except scoring.AnswerError:
            return self.show(None)

    def probes(self, task: Task, random: Random) -> Iterator[Probe]:
        [ideal] = self.reference_outputs()
        yield self.right("after thinking", f"<think>\nIs it {random.randrange(1000)}?\n</think>\n\n{ideal}")
        yield self.right("after a lone closing tag", f"Let me see.\n</think>\n{ideal}")
        yield self.right("end marker", ideal + random.choice(END_MARKERS) + "\n")
        yield self.void("empty", random.choice(["", " \n", "<|im_end|>"]))
        yield self.void("only thinking", "<think>" + ideal.replace("</think>", "") + "</think>")
        yield self.void("unfinished thinking", "<think>" + ideal.replace("</think>", ""))
        yield from self.content_probes(random)

    def right(self, name: str, output: str) -> Probe:
        return Probe(name, (output,), dict.fromkeys(self.score_names, 1.0))

    def void(self, name: str, output: str) -> Probe:
        return Probe(name, (output,), dict.fromkeys(self.score_names, 0.0))

    def _failure(self, outcome: Outcome, reason: str) -> Verdict:
        return Verdict(outcome, dict.fromkeys(self.score_names, 0.0), reason)
