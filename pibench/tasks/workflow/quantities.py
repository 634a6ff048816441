"""The numbers in a text, and how a tool writes its own."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from itertools import takewhile

from attrs import frozen

import scoring
from pibench.tasks.workflow import units
from scoring.characters import ALPHABETIC, DIGIT

_DIGITS = f"[{DIGIT}]++(?:[.,][{DIGIT}]++)*+"
# Digits inside a name or an exponent, as in S1, ZrO2, Ti-6Al and cm^-1, are not a quantity.
_START = f"(?<![{ALPHABETIC}{DIGIT}^])(?<![{ALPHABETIC}^][-−])(?<![{ALPHABETIC}{DIGIT}][.,](?=[{DIGIT}]))"
_NUMBER = f"{_START}[-−]?{_DIGITS}(?:[eE][-+]?[0-9]++)?(?:[-–]{_DIGITS})?"
_SYMBOL = f"[{ALPHABETIC}°℃%]{{1,20}}+(?:\\^?[-−⁻]?[0-9¹²³⁴])?"
_UNIT_WORD = f"{_SYMBOL}(?:[/·](?:{_SYMBOL}|\\([^()]{{1,20}}\\))){{0,3}}"
_QUANTITY = re.compile(f"({_NUMBER})(?=\\s?((?:{_UNIT_WORD} ?){{0,3}}))")
_WORD = re.compile(_UNIT_WORD)
_VALUE = re.compile(
    r"((?:(?<![0-9])-)?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)(?:(?:[eE]| ?[×x] ?10\^?)([-+]?[0-9]+))?"
)
# pint reads these as inch, year, attosecond and so on.
_ENGLISH = frozenset({"a", "am", "are", "as", "at", "in", "has", "cycle", "cycles", "point", "points"})


@frozen
class Quantity:
    """As written. `unit` is empty for a bare number."""

    number: str
    unit: str

    def __str__(self) -> str:
        return f"{self.number} {self.unit}".strip()

    def occurs_in(self, text: str) -> bool:
        spellings = {str(self), self.number + self.unit}
        return any(spelling in text and scoring.quantity_in(text, spelling) for spelling in spellings)


def quantities(text: str) -> Iterator[Quantity]:
    for found in _QUANTITY.finditer(text):
        words = takewhile(lambda word: word not in _ENGLISH and units.is_unit(word), _WORD.findall(found[2]))
        yield Quantity(found[1], " ".join(words))


def values(text: str) -> set[float]:
    """Every number by value, so that 1.2 × 10⁻³ is 0.0012."""
    plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    return {float(f"{digits.replace(',', '')}e{power or 0}") for digits, power in _VALUE.findall(plain)}


def written(value: float, digits: int) -> str:
    """Rounded to significant digits, without an exponent where a person would use none."""
    rounded = f"{value:.{digits}g}"
    return f"{Decimal(rounded):f}" if 1e-4 <= abs(value) < 1e9 else rounded
