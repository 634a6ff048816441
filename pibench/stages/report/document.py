"""What a report says, apart from any format in which it is written."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from attrs import frozen

from pibench.stages.analysis import Contrast
from pibench.wording import Style, shown


@frozen
class Table:
    """`columns` maps each heading to its style. A `folded` table is for look-up, and starts closed."""

    block: ClassVar[str] = "table"

    name: str
    title: str
    columns: dict[str, Style]
    rows: Sequence[Sequence[Any]]
    folded: bool = False

    def numeric(self) -> list[bool]:
        return [style not in ("text", "digest") for style in self.columns.values()]

    def shown_rows(self) -> list[list[str]]:
        styles = self.columns.values()
        return [[shown(cell, style) for cell, style in zip(row, styles, strict=True)] for row in self.rows]


@frozen
class Forest:
    block: ClassVar[str] = "forest"

    file: str
    caption: str
    contrasts: Sequence[Contrast]


@frozen
class Prose:
    """`lead` opens the paragraph in bold."""

    text: str
    block: Literal["plain", "note", "warning"] = "plain"
    lead: str = ""


Block = Table | Forest | Prose


@frozen
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


def styled(style: Style, *headings: str) -> dict[str, Style]:
    """Columns of one style."""
    return dict.fromkeys(headings, style)
