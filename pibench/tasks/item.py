"""What every kind of item provides: a conversation, a scorer, and evidence that the scorer works."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from random import Random
from typing import Any, ClassVar, Literal, TypeVar

from attrs import define, field, frozen

from pibench.records import FinishReason, Message, Sampling
from pibench.study.protocol import Task

# Only `answered` can score above zero. It means well-formed, not correct.
Outcome = Literal[
    "answered",
    "malformed",
    "empty",
    "unfinished_thinking",
    "cut_off",
    "over_context",
    "over_budget",
    "refused",
]


@frozen
class Ask:
    messages: tuple[Message, ...]
    max_new_tokens: int
    sampling: Sampling | None = None
    schema: str | None = None


@frozen(kw_only=True)
class Reply:
    """A record as a task sees it. Where the prompt opened a think block, `text` starts with that tag."""

    text: str
    finish_reason: FinishReason = "stop"
    prompt_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


@frozen
class Step:
    """One step of a many-turn item. `detail` is plain JSON data and holds no timing."""

    node: str
    detail: dict[str, Any]


@define
class Trail:
    """What has happened in one attempt at an item.

    `clock_cut` is the number of steps that had been taken when time ran out. With `replay_clock`,
    that given number decides in place of this machine's seconds.
    """

    asks: list[Ask] = field(factory=list)
    replies: list[Reply] = field(factory=list)
    steps: list[Step] = field(factory=list)
    clock_cut: int | None = None
    replay_clock: bool = False

    def out_of_time(self, limit: float) -> bool:
        if not self.replay_clock and sum(reply.seconds for reply in self.replies) > limit:
            self.clock_cut = len(self.steps)
        return self.clock_cut == len(self.steps)


@frozen
class Verdict:
    """`scores` has a value from 0 to 1 for each of the item's `score_names`."""

    outcome: Outcome
    scores: dict[str, float]
    reason: str


@frozen
class Source:
    id: str
    doi: str
    text: str


@frozen
class Span:
    source_id: str
    start: int
    end: int


@frozen(kw_only=True)
class Exhibit:
    """An item and one answer, laid out for people. Every span lies inside its source.

    `answer` has no thinking or marker tokens, and is None when nothing was delivered.
    """

    question: str
    reference: str
    answer: str | None
    images: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    reference_spans: tuple[Span, ...] = ()
    cited_spans: tuple[Span, ...] = ()


@frozen
class Probe:
    """Scripted outputs, one a turn, with the scores that follow from how they were made."""

    name: str
    outputs: tuple[str, ...]
    expected: dict[str, float]


T = TypeVar("T")
# Yields each ask, receives its reply, and returns what it found.
Talk = Generator[Ask, Reply, T]
Conversation = Talk[None]


@frozen(kw_only=True)
class Item(ABC):
    """One line of a bank. A reviewed kind has its content judged by reviewers and not by its scorer.

    A kind that is not `audited` is judged by the study's own code, whose right verdicts are not known here.
    """

    kind: ClassVar[str]
    # Each score, from the most lenient to the strictest, with what earns it.
    meanings: ClassVar[dict[str, str]] = {}
    score_names: ClassVar[tuple[str, ...]]
    reviewed: ClassVar[bool] = False
    audited: ClassVar[bool] = True
    tool_versions: ClassVar[dict[str, str]] = {}

    id: str

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        cls.score_names = tuple(cls.meanings)

    @abstractmethod
    def cluster_keys(self) -> tuple[str, ...]:
        """Items that share any key are in one cluster."""

    @abstractmethod
    def texts(self) -> tuple[str, ...]:
        """The passages or questions that must not occur in both training and test."""

    @abstractmethod
    def problems(self, task: Task) -> Iterator[str]:
        """What is wrong with the item as written."""

    @abstractmethod
    def converse(self, task: Task, trail: Trail) -> Conversation:
        """Yield each ask and receive its reply. The same replies must lead to the same asks and steps."""

    @abstractmethod
    def score(self, trail: Trail) -> Verdict:
        """Judge a finished conversation."""

    @abstractmethod
    def exhibit(self, trail: Trail) -> Exhibit: ...

    @abstractmethod
    def reference_outputs(self) -> tuple[str, ...]:
        """What an ideal model would write, turn by turn."""

    @abstractmethod
    def probes(self, task: Task, random: Random) -> Iterator[Probe]:
        """Synthetic errors, and harmless rewrites, of the reference."""
