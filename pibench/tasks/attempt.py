"""One arm's way through one item. Inference, scoring and replication all drive it."""

from collections.abc import Iterable, Mapping

from pibench.records import Record, Request, Setup
from pibench.study.protocol import Task
from pibench.tasks.item import Ask, Conversation, Item, Reply, Trail


class Attempt:
    """`request` is what the item is waiting for, or None once it has ended.

    An imported attempt has no `setup`, requests or records. Its `trail` is given complete.
    """

    def __init__(
        self, arm: str, task_name: str, task: Task, item: Item, setup: Setup | None, trail: Trail
    ) -> None:
        self.arm = arm
        self.task = task_name
        self.item = item
        self.setup = setup
        self.trail = trail
        self.requests: list[Request] = []
        self.records: list[Record] = []
        self._conversation = item.converse(task, trail)
        self.request = self._request_for(_begin(self._conversation, trail)) if setup else None

    @property
    def outputs(self) -> list[str]:
        """Each turn's raw text."""
        return [one.text for one in self.records] if self.setup else [one.text for one in self.trail.replies]

    def answer(self, record: Record) -> None:
        self.records.append(record)
        self.request = self._request_for(_continue(self._conversation, self.trail, reply_from(record)))

    def catch_up(self, records: Mapping[str, Record]) -> None:
        """Go as far as the records, by request digest, allow."""
        while self.request is not None and self.request.digest in records:
            self.answer(records[self.request.digest])

    def _request_for(self, ask: Ask | None) -> Request | None:
        if ask is None or self.setup is None:
            return None
        self.requests.append(Request(self.setup, ask.messages, ask.max_new_tokens, ask.sampling, ask.schema))
        return self.requests[-1]


def rehearse(item: Item, task: Task, replies: Iterable[Reply | str]) -> Trail:
    """Play an item against a script. A script that runs out goes on with empty replies."""
    trail, script = Trail(), iter(replies)
    conversation = item.converse(task, trail)
    ask = _begin(conversation, trail)
    while ask is not None:
        line = next(script, "")
        ask = _continue(conversation, trail, Reply(text=line) if isinstance(line, str) else line)
    return trail


def _begin(conversation: Conversation, trail: Trail) -> Ask | None:
    ask = next(conversation, None)
    if ask is not None:
        trail.asks.append(ask)
    return ask


def _continue(conversation: Conversation, trail: Trail, reply: Reply) -> Ask | None:
    trail.replies.append(reply)
    try:
        trail.asks.append(conversation.send(reply))
    except StopIteration:
        return None
    return trail.asks[-1]


def reply_from(record: Record) -> Reply:
    return Reply(
        text="<think>" + record.text if record.thinking_open else record.text,
        finish_reason=record.finish_reason,
        prompt_tokens=record.prompt_tokens,
        output_tokens=record.output_tokens,
        seconds=record.timing.prefill + record.timing.decode,
    )
