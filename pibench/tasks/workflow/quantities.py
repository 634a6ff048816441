"""The numbers in a text, and how a tool writes its own."""

import re
from collections.abc import Iterator
from decimal import Decimal

import scoring
from scoring.characters import ALPHABETIC, DIGIT, normalised

_LONGEST_TAIL = 40
_STAND_IN = "90817"

# Digits inside a name or an exponent, as in S1, Li0.5, Ti-6Al and cm^-1, begin no quantity.
_NUMBER = re.compile(
    f"(?<![{ALPHABETIC}{DIGIT}^])(?<![{ALPHABETIC}^][-−])(?<![{DIGIT}][.,])"
    f"(?:[-−+±负]|零下)?\\.?[{DIGIT}]++(?:[.,][{DIGIT}]++)*+"
    r"(?:[eE][-+]?[0-9]++| ?[×x] ?10(?:\^[-−]?[0-9]++|[-−][0-9]++|⁻?[⁰¹²³⁴-⁹]++))?"
)
_VALUE = re.compile(
    r"((?:(?<![0-9])-)?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)(?:(?:[eE]| ?[×x] ?10\^?)([-+]?[0-9]+))?"
)


def quantities(text: str) -> Iterator[str]:
    """Each number, with as much of what follows as makes it a whole quantity."""
    place = 0
    while number := _NUMBER.search(text, place):
        tail = _tail(text[number.end() : number.end() + _LONGEST_TAIL])
        yield number[0] + tail
        place = number.end() + len(tail)


def _tail(following: str) -> str:
    """The scorers decide where a quantity ends. They are shown a plain number that is unlikely to recur."""
    for end in range(len(following) + 1):
        literal = _STAND_IN + following[:end]
        closed = (literal[-1].isalnum() or literal[-1] in ")%‰°℃℉") and literal.count("(") == literal.count(
            ")"
        )
        if closed and scoring.quantity_in(_STAND_IN + following, literal):
            return following[:end]
    return ""


def occurs_in(text: str, literal: str) -> bool:
    """As a whole quantity, with or without a space before the unit."""
    number = _NUMBER.match(literal)
    split = number.end() if number else 0
    joined = (
        literal[:split] + gap + literal[split:].lstrip() for gap in ("", " ", "\xa0", "\u2009", "\u202f")
    )
    return any(spelling in text and scoring.quantity_in(text, spelling) for spelling in joined)


def values(text: str) -> list[float]:
    """Every number by value, so that 1.2 × 10⁻³ is 0.0012."""
    plain = normalised("NFKC", text).replace("−", "-")
    return [float(f"{digits.replace(',', '')}e{power or 0}") for digits, power in _VALUE.findall(plain)]


def written(value: float, digits: int) -> str:
    """Rounded to significant digits, without an exponent where a person would use none."""
    rounded = f"{value:.{digits}g}"
    return f"{Decimal(rounded):f}" if 1e-4 <= abs(value) < 1e9 else rounded
