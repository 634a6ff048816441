"""A conversation on its way through a model's records. Studies, judges and `generate` all drive these."""

from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from pibench.records import Record, Request, Setup
from pibench.study.protocol import Task
from pibench.study.run import JournalledStep
from pibench.tasks.item import Ask, Item, Reply, Talk, Trail

T = TypeVar("T")


class Unanswered(Exception):
    """The model replied, but not with what was asked. It is no fault of the connection."""


class Exchange(Generic[T]):
    """`request` is what it waits for. Once that is None, it has a `result`, or says why not in `failure`.

    Without a `setup` it makes no requests.
    """

    __slots__ = ("_talk", "failure", "records", "request", "requests", "result", "setup", "trail")

    def __init__(self, setup: Setup | None, talk: Talk[T], trail: Trail | None = None) -> None:
        self.setup, self._talk, self.trail = setup, talk, trail or Trail()
        self.requests: list[Request] = []
        self.records: list[Record] = []
        self.request: Request | None = None
        self.result: T | None = None
        self.failure = ""
        if setup:
            self._request(setup, self.say(None))

    def catch_up(self, records: Mapping[str, Record]) -> None:
        """Go as far as the records, by request digest, allow."""
        while self.request and (record := records.get(self.request.digest)):
            self.records.append(record)
            self._request(self.request.setup, self.say(_reply_from(record)))

    def say(self, reply: Reply | None) -> Ask | None:
        """The ask that follows a reply, or the first one."""
        if reply:
            self.trail.replies.append(reply)
        try:
            self.trail.asks.append(self._talk.send(reply) if reply else next(self._talk))
            return self.trail.asks[-1]
        except StopIteration as end:
            self.result = end.value
        except Unanswered as error:
            self.failure = str(error)
        return None

    def _request(self, setup: Setup, ask: Ask | None) -> None:
        self.request = None
        if ask:
            self.request = Request(setup, ask.messages, ask.max_new_tokens, ask.sampling, ask.schema)
            self.requests.append(self.request)


class Attempt(Exchange[None]):
    """One arm's way through one item. An imported one has no `setup`, and its `trail` is given complete."""

    __slots__ = ("arm", "item", "task")

    def __init__(
        self, arm: str, task_name: str, task: Task, item: Item, setup: Setup | None, trail: Trail
    ) -> None:
        self.arm, self.task, self.item = arm, task_name, item
        super().__init__(setup, item.converse(task, trail), trail)

    @property
    def outputs(self) -> list[str]:
        """Each turn's raw text."""
        return [one.text for one in self.records] if self.setup else [one.text for one in self.trail.replies]

    def journalled_steps(self, start: int = 0) -> list[JournalledStep]:
        return [
            JournalledStep(
                arm=self.arm,
                task=self.task,
                item=self.item.id,
                opening=self.requests[0].digest if self.requests else "",
                number=number,
                node=step.node,
                detail=step.detail,
            )
            for number, step in enumerate(self.trail.steps[start:], start + 1)
        ]


def rehearse(item: Item, task: Task, replies: Iterable[Reply | str]) -> Trail:
    """Play an item against a script. A script that runs out goes on with empty replies."""
    trail, script = Trail(), iter(replies)
    exchange = Exchange(None, item.converse(task, trail), trail)
    ask = exchange.say(None)
    while ask is not None:
        line = next(script, "")
        ask = exchange.say(Reply(text=line) if isinstance(line, str) else line)
    return trail


def _reply_from(record: Record) -> Reply:
    return Reply(
        text="<think>" + record.text if record.thinking_open else record.text,
        finish_reason=record.finish_reason,
        prompt_tokens=record.prompt_tokens,
        output_tokens=record.output_tokens,
        seconds=record.timing.prefill + record.timing.decode,
    )
