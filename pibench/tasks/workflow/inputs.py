"""What the model is given to work from."""

import math

from attrs import field, frozen
from attrs.validators import gt, lt, min_len

from pibench.tasks.item import Source, Span

_AVOGADRO = 6.02214076e23
_CM3_PER_CUBIC_ANGSTROM = 1e-24
# Rounding leaves a flat cell, such as one with three angles of 120 degrees, a sliver of volume.
_FLAT = 1e-9


@frozen(kw_only=True)
class Structure:
    """A unit cell that the bank vouches for, in ångströms, degrees and grams per mole of formula units."""

    id: str = field(validator=min_len(1))
    formula: str = field(validator=min_len(1))
    formula_units: int = field(validator=[gt(0), lt(10**6)])
    molar_mass: float = field(validator=[gt(0.0), lt(1e9)])
    lengths: tuple[float, ...]
    angles: tuple[float, ...]

    def __attrs_post_init__(self) -> None:
        for name, found, low, high in ("lengths", self.lengths, 1, 10_000), ("angles", self.angles, 0, 180):
            if len(found) != 3 or not all(low < value < high for value in found):
                raise ValueError(
                    f"'{name}' must be three numbers between {low} and {high}, found {list(found)}"
                )
        if self._skew_squared() < _FLAT:
            raise ValueError(f"the angles {list(self.angles)} of structure {self.id!r} enclose no volume")

    def density(self) -> float:
        """In g/cm³."""
        volume = math.prod(self.lengths) * math.sqrt(self._skew_squared()) * _CM3_PER_CUBIC_ANGSTROM
        return self.formula_units * self.molar_mass / (_AVOGADRO * volume)

    def _skew_squared(self) -> float:
        cosines = [math.cos(math.radians(angle)) for angle in self.angles]
        return 1 - sum(cosine**2 for cosine in cosines) + 2 * math.prod(cosines)


@frozen
class Inputs:
    goal: str
    sources: tuple[Source, ...]
    structures: tuple[Structure, ...]

    def text_of(self, source_id: str) -> str | None:
        return next((source.text for source in self.sources if source.id == source_id), None)

    def quote(self, span: Span) -> str:
        return (self.text_of(span.source_id) or "")[span.start : span.end]
