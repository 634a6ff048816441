"""The number that an answer states, with its sign and unit, against a reference and a tolerance."""

import re
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Any

from attrs import frozen

from scoring.answers import AnswerError, brief, strip_markers
from scoring.characters import ALPHABETIC, SPACE
from scoring.short_answers import AnswerScore

# From a value, its unit and another unit to the value in that one. Raises ValueError if there is none.
Convert = Callable[[float, str, str], float]

MAX_NUMBER_LENGTH = 100
_CONVERTED_DIGITS = 12

_PLAIN = (
    {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
    | {ord("−"): "-", ord("℃"): "°C", ord("⁄"): "/"}
    | dict.fromkeys(map(ord, "$€£¥`"))
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_REWRITES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\*\*|\\(?:text|mathrm|mathbf)|\\[()\[\]]|\\(?=%)", ""),
        (r"\\[dt]?frac\{(-?[0-9]++)\}\{([0-9]++)\}", r"\1/\2"),
        (r"\\times|\\cdot", "×"),
        (r"\^\{?\\circ\}? ?|degrees? (?=[CF](?![a-z])|Celsius|Fahrenheit)", "°"),
        (r"°(?:(C)elsius|(F)ahrenheit)", r"°\1\2"),
        (r"(?<=[0-9])\\,(?=[0-9]{3})|\{,\}", ","),
        (r"\\[,; ]", " "),
        (r"(?<!\\boxed)[{}]", ""),
        (r"[⁰¹²³⁴-⁹⁻⁺]+", lambda found: "^" + found[0].translate(_RAISED)),
        (f"(?:(?!\n)[{SPACE}])+", " "),
        (r" per ?cent\b", "%"),
        (r" per ", "/"),
    ]
]
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "億": 8, "亿": 8}
_L = f"[{ALPHABETIC}]"
# The digits in H2O, cm-1, s^-1 and x_2 are no numbers. All of a malformed one, such as 1,5, is taken.
_NUMBER = re.compile(
    f"(?<![0-9^_{ALPHABETIC}])(?<![\\^{ALPHABETIC}]-)(?<![0-9][.,])"
    r"(?:(?<![0-9)%])(?P<sign>[-+]))?"
    f"(?P<digits>(?:(?<![.{ALPHABETIC}])\\.)?[0-9]++(?:[.,/:][0-9]++| [0-9]{{3}}(?![0-9]))*+)"
    r"(?:[eE](?P<exponent>[-+]?[0-9]++)| ?[×x*] ?10\^(?P<power>[-+]?[0-9]++))?"
    f"(?: ?(?P<scale>{'|'.join(_SCALES)}))?"
)
_WELL_FORMED = re.compile(r"(?:[1-9][0-9]{0,2}(?:[, ][0-9]{3})+|[0-9]*)(?:\.[0-9]+)?|[0-9]+/0*[1-9][0-9]*")
_FACTOR = f"(?:°?{_L}++|[°%])(?:\\^?-?[0-9])?"
_UNIT = re.compile(
    f" ?({_FACTOR}(?: ?[/·*] ?(?:{_FACTOR}|\\([^()\n]{{1,30}}\\))"
    f"| {_L}++\\^?-?[0-9]| (?:[µμcmk]?m|s|h|K|kg|mol)(?!{_L})){{0,8}})"
)
_STATED = re.compile(r"(?i:\banswer\b\"?(?: is\b| ?[:=]))|\\boxed|####|答案|答え|정답")
_ALTERNATIVE = re.compile(
    r"(?: ?[^\s0-9]{1,12})?,? ?(?: or | to |または|或|또는) ?| ?[-–—~±]| [-–—~±] | ?[x×*+÷] ?"
)
# What may stand between two numbers of a sum: a unit, brackets, and the sign itself.
_OPERATOR, _EQUALS = (re.compile(f" ?[^\\s0-9]{{0,12}}? ?[{signs}] ?\\(*") for signs in ("-+x×*/÷·", "=≈"))
_NO_UNIT = re.compile(r"[-+^.,;:!?=)]")
_RANGE = re.compile(r"(?i:between) \Z")


@frozen
class Quantity:
    value: Fraction
    unit: str


def parse_quantity(text: str) -> Quantity | None:
    """A reference: one number, and then its unit if it has one."""
    plain = _plain(text).strip()
    found = _NUMBER.match(plain)
    if found is None or (value := _value(found)) is None:
        return None
    unit = plain[found.end() :].rstrip(".").strip()
    return None if _NUMBER.search(unit) or _NO_UNIT.match(unit) else Quantity(value, unit)


def allowed_error(tolerance: str, reference: Fraction) -> Fraction | None:
    """`0.5` is in the reference's unit, and `2%` is relative to the reference."""
    amount = parse_quantity(tolerance)
    if amount is None or amount.value < 0 or amount.unit not in ("", "%"):
        return None
    return amount.value * abs(reference) / 100 if amount.unit else amount.value


def score_numeric(
    output: str, reference: str, tolerance: str = "0", convert: Convert | None = None
) -> AnswerScore:
    """Judges the first number after the last "answer is", `\\boxed` or the like, or else the last number."""
    wanted = parse_quantity(reference)
    if wanted is None or (allowed := allowed_error(tolerance, wanted.value)) is None:
        raise ValueError(f"expected a quantity and a tolerance, found {reference!r} and {tolerance!r}")
    try:
        found = _stated_number(_plain(strip_markers(output)))
    except AnswerError as error:
        return AnswerScore(reason=str(error))
    if isinstance(found, str):
        return AnswerScore(reason=found)
    if (value := _value(found)) is None or found.string.startswith("^", found.end()):
        return AnswerScore(reason=f"{brief(found[0])} cannot be read as one plain number")
    unit = _unit_after(found, wanted.unit)
    stated = brief(f"{found[0]} {unit}".strip())
    if unit != wanted.unit and (value := _converted(value, unit, wanted.unit, convert)) is None:
        return AnswerScore(valid=True, reason=f"expected a quantity in {brief(wanted.unit)}, found {stated}")
    if abs(value - wanted.value) <= allowed:
        return AnswerScore(valid=True, correct=True, reason=f"{stated} matches the reference")
    within = f" within {tolerance}" if allowed else ""
    return AnswerScore(valid=True, reason=f"expected {brief(reference)}{within}, found {stated}")


def _plain(text: str) -> str:
    text = text.translate(_PLAIN)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _stated_number(text: str) -> re.Match[str] | str:
    """The number, or why there is no single one."""
    numbers = list(_NUMBER.finditer(text))
    if not numbers:
        return "the answer holds no number"
    marks = [mark.end() for mark in _STATED.finditer(text, 0, numbers[-1].start())]
    at = next(at for at, one in enumerate(numbers) if one.start() >= marks[-1]) if marks else len(numbers) - 1
    at = _result_of_sum(numbers, at)
    near = numbers[max(at - 1, 0) : at + 2]
    for first, second in pairwise(near):
        gap = text[first.end() : second.start()]
        between = gap.endswith(" and ") and _RANGE.search(text, max(first.start() - 8, 0), first.start())
        if between or _ALTERNATIVE.fullmatch(gap):
            return f"{brief(text[first.start() : second.end()])} is not one number"
    return numbers[at]


def _result_of_sum(numbers: list[re.Match[str]], at: int) -> int:
    """In "the answer is 3 x 9 = 27", the number that is stated is the last."""
    result, working = at, False
    for place, (first, second) in enumerate(pairwise(numbers[at:]), at + 1):
        gap = first.string[first.end() : second.start()]
        if _OPERATOR.fullmatch(gap):
            working = True
        elif working and _EQUALS.fullmatch(gap):
            result, working = place, False
        else:
            break
    return result


def _value(found: re.Match[str]) -> Fraction | None:
    exponent = found["exponent"] or found["power"] or "0"
    if len(found[0]) > MAX_NUMBER_LENGTH or abs(int(exponent)) > 200:
        return None
    if not _WELL_FORMED.fullmatch(found["digits"]):
        return None
    value = Fraction((found["sign"] or "") + re.sub("[, ]", "", found["digits"]))
    return value * Fraction(10) ** (int(exponent) + _SCALES.get(found["scale"], 0))


def _unit_after(found: re.Match[str], wanted: str) -> str:
    """Where the reference has no unit, whatever follows the number is not judged."""
    if not wanted:
        return ""
    rest = found.string[found.end() :]
    unit = written[1] if (written := _UNIT.match(rest)) else ""
    # A unit of several words, or in a script without spaces, is recognised as the reference spells it.
    spelled = re.match(f" ?{re.escape(wanted)}(?![/^0-9{ALPHABETIC}])", rest)
    return wanted if spelled and len(wanted) >= len(unit) else unit


def _converted(value: Fraction, unit: str, wanted: str, convert: Convert | None) -> Fraction | None:
    if not unit or convert is None:
        return None
    try:
        return Fraction(f"{convert(float(value), unit, wanted):.{_CONVERTED_DIGITS}g}")
    except (ValueError, OverflowError):
        return None
