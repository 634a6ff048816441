"""Exponential and logarithm from basic operations, since each maths library rounds its own way."""

import math
from typing import Any

from pibench.engine.cpu.lanes import at_least, at_most, fma, low_bits_as_exponent, splat
from pibench.engine.cpu.target import inner

LN_2 = 0.6931471805599453
LOG2_E = 1.4426950408889634

# Adding this leaves the nearest whole number in the lowest bits of a float32.
_ROUNDER = 1.5 * 2**23
_LARGEST_EXPONENT = 100.0
# The Taylor series of 2**x, highest power first. On [-1/2, 1/2] it is within two float32 steps.
_EXP2_TERMS = tuple(math.prod([LN_2] * power) / math.factorial(power) for power in range(6, -1, -1))
_LOG_TERMS = 12


@inner
def exp2(x: Any) -> Any:
    """2**x in each lane, for x held within ±100."""
    x = at_most(at_least(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    whole = x + _ROUNDER
    fraction = x - (whole - _ROUNDER)
    power = splat(_EXP2_TERMS[0])
    for term in range(1, len(_EXP2_TERMS)):
        power = fma(power, fraction, _EXP2_TERMS[term])
    return power * low_bits_as_exponent(whole)


@inner
def log(x: float) -> float:
    """The natural logarithm in float64, as 2 atanh((m - 1) / (m + 1)) of a mantissa m from 1 to 2."""
    half_mantissa, exponent = math.frexp(x * 1.0)
    ratio = (2 * half_mantissa - 1) / (2 * half_mantissa + 1)
    series = 0.0
    for term in range(_LOG_TERMS, -1, -1):
        series = series * ratio * ratio + 1 / (2 * term + 1)
    return 2 * ratio * series + (exponent - 1) * LN_2
