"""Figures and names as people read them, in a report or a terminal."""

import re
from collections.abc import Sequence
from typing import Any, Literal

Style = Literal["text", "digest", "count", "number", "signed", "p", "interval", "seconds"]

ABSENT = "—"
MAX_LISTED = 200

# Line breaks, terminal and bidirectional controls, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")


def shown(value: Any, style: Style, extra_decimals: int = 0) -> str:
    if value is None:
        return ABSENT
    match style:
        case "count":
            return f"{value:,}"
        case "number":
            return f"{value:z.{3 + extra_decimals}f}".replace("-", "−")
        case "signed":
            text = shown(value, "number", extra_decimals)
            return f"+{text}" if value > 0 and text.strip("0.") else text
        case "p":
            return f"{value:.4f}" if value >= 1e-4 else "< 0.0001"
        case "interval":
            return f"[{', '.join(shown(end, 'number', extra_decimals) for end in value)}]"
        case "seconds":
            return f"{value:,.2f}"
    return one_line(value)


def one_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def escaped(text: str) -> str:
    """On one line, with each control character spelled out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def some(lines: Sequence[str]) -> list[str]:
    """Lines for a terminal, with a count in place of those past MAX_LISTED."""
    rest = [f"and {len(lines) - MAX_LISTED:,} more"] if len(lines) > MAX_LISTED else []
    return [*map(escaped, lines[:MAX_LISTED]), *rest]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def percent(share: float) -> str:
    return f"{100 * share:g}%"
