"""Figures and names as people read them, in a report or a terminal."""

import re
from collections.abc import Sequence
from typing import Any, Literal

Style = Literal["text", "digest", "count", "number", "signed", "p", "interval", "seconds"]

ABSENT = "—"

# Line breaks, terminal and bidirectional controls, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")


def shown(value: Any, style: Style) -> str:
    if value is None:
        return ABSENT
    match style:
        case "count":
            return f"{value:,}"
        case "number":
            return f"{value:z.3f}".replace("-", "−")
        case "signed":
            return f"{value:+z.3f}".replace("-", "−").replace("+0.000", "0.000")
        case "p":
            return f"{value:.4f}" if value >= 1e-4 else "< 0.0001"
        case "interval":
            return f"[{shown(value[0], 'number')}, {shown(value[1], 'number')}]"
        case "seconds":
            return f"{value:,.2f}"
    return one_line(value)


def one_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def escaped(text: str) -> str:
    """On one line, with each control character spelled out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def percent(share: float) -> str:
    return f"{100 * share:g}%"
