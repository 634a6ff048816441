"""Unit conversion on pint, behind a small grammar of our own.

pint evaluates expressions, so `m**9**9**9` would never return. It is given only products of its own
unit names with one-digit exponents.
"""

import math
import re
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pint import UnitRegistry

MAX_UNIT_LENGTH = 40
_OFFSET_DECIMALS = 9

_SPELLING = str.maketrans(
    dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−·⋅*\u2126\u212b", "0123456789--   \u03a9\u00c5", strict=True))
    | {"℃": "°C", "^": ""}
)
_FACTOR = re.compile(r"([A-Za-z_µμΩÅ°]+|%)(-?[1-9])?")
# pint fails an assertion on these in a product, and warns on a negative value.
_LOGARITHMIC = ("decibel", "neper", "octave", "decade")


class UnitError(ValueError):
    """Worded here and not by pint, because it goes back to the model."""


def convert(value: float, source: str, target: str) -> float:
    import pint

    registry, _ = _pint()
    before, after = _expression(source), _expression(target)
    try:
        result, offset = (
            float(registry.Quantity(x, before).to(after).magnitude) for x in (float(value), 0.0)
        )
    except pint.PintError:
        raise UnitError("these units cannot be converted into each other") from None
    except ArithmeticError:
        result, offset = math.nan, 0.0
    underflowed = result == 0 and value != 0 and offset == 0
    if underflowed or not math.isfinite(result):
        raise UnitError("the result is out of range")
    # Subtracting an offset leaves noise: 32 °F would be 6e-14 °C.
    return round(result, _OFFSET_DECIMALS) + 0.0 if offset else result


@cache
def _pint() -> tuple["UnitRegistry[Any]", frozenset[str]]:
    """The registry, and the names that it has before anything is asked of it."""
    import pint

    registry: UnitRegistry[Any] = pint.UnitRegistry()
    return registry, frozenset(registry)


def _expression(unit: str) -> str:
    """Everything after a slash divides, so `W/m K` is `W/(m K)`."""
    if len(unit) > MAX_UNIT_LENGTH:
        raise UnitError(f"a unit has at most {MAX_UNIT_LENGTH} characters")
    above, *below = unit.replace("**", "^").translate(_SPELLING).split("/")
    powers = [] if below and above.strip() == "1" else _powers(above)
    powers += [(name, -power) for group in below for name, power in _powers(group)]
    return "*".join(f"{name}**{power}" for name, power in powers)


def _powers(group: str) -> list[tuple[str, int]]:
    group = group.strip()
    if group.startswith("(") and group.endswith(")"):
        group = group[1:-1]
    factors = [_FACTOR.fullmatch(word) for word in group.split()]
    if not factors or None in factors:
        raise UnitError("write units like MPa, g/cm3 or W/(m K)")
    return [(_name(factor[1]), int(factor[2] or 1)) for factor in factors if factor]


def _name(symbol: str) -> str:
    # A registry remembers each prefixed unit that it has resolved and then accepts a second prefix on
    # it. Only its original names count here, or one item's requests would change another's results.
    registry, original = _pint()
    readings = (
        [("", registry.get_name(symbol), "")] if symbol in original else registry.parse_unit_name(symbol)
    )
    for prefix, unit, _ in readings:
        if unit.startswith(_LOGARITHMIC):
            raise UnitError("logarithmic units are not supported")
        if unit in original:
            return prefix + unit
    raise UnitError("unknown unit")
