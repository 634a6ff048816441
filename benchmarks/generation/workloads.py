"""What the systems are timed on. All but `main` are shapes that the engine was not tuned to."""

from dataclasses import dataclass
from typing import Any

SMALL = ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac")
LARGE = ("HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951")

Conversation = list[dict[str, str]]

_LONG_PROMPT_CHARACTERS = 27_500
_FOLLOW_UPS = (
    "Which material matters most here?",
    "At what temperature was it tested?",
    "Name one limit of the study.",
    "Propose a control experiment.",
    "Sum that up in a sentence.",
)


@dataclass(frozen=True)
class Workload:
    """Each of `follow_ups` is one more turn of every conversation."""

    name: str
    conversations: list[Conversation]
    max_new_tokens: int
    model: tuple[str, str] = SMALL
    temperature: float = 0.0
    follow_ups: tuple[str, ...] = ()


def _asking(text: str) -> Conversation:
    return [{"role": "user", "content": text}]


def main_workload(lines: list[dict[str, Any]]) -> Workload:
    return Workload("main", [line["messages"] for line in lines], 128)


def other_shapes(lines: list[dict[str, Any]]) -> list[Workload]:
    """Cut from the main prompts. Each starts in its own way, so that none profits from another's cache."""
    texts = [line["messages"][-1]["content"] for line in lines]
    words, everything = " ".join(texts[::4]).split(), " ".join(texts[::4]) * 2

    def tagged(tag: str, some: list[str]) -> list[Conversation]:
        return [_asking(f"{tag}. {text}") for text in some]

    long = [everything[start : start + _LONG_PROMPT_CHARACTERS] + "\nSummarise this." for start in (5, 9000)]
    short = [f"Explain: {' '.join(words[3 * at : 3 * at + 3])}" for at in range(1000)]
    return [
        Workload("one request", tagged("Alone", texts[7:8]), 128),
        Workload("no shared prefixes", [_asking(f"{at} {text}") for at, text in enumerate(texts[::4])], 64),
        Workload("7,000-token prompts", list(map(_asking, long)), 32),
        Workload("1,000 short requests", list(map(_asking, short)), 8),
        Workload(
            "six turns", tagged("Talk", [text[:600] for text in texts[:32:4]]), 32, follow_ups=_FOLLOW_UPS
        ),
        Workload("sampling", tagged("Sample", texts[:16]), 96, temperature=0.8),
        Workload("360M model", tagged("Large", texts[:12]), 64, model=LARGE),
    ]
