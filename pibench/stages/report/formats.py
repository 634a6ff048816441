"""Tables and sections as CSV, LaTeX and Markdown. Names and reasons stay text in each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pibench import tables
from pibench.stages.report.document import Block, Forest, Section, Table
from pibench.wording import one_line

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "−": "$-$", "—": "---"}
    # A row's end would take a bracket or a star as its argument, and two hyphens would become a dash.
    | {"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}"}
)
# Inline markup and bare links anywhere; a list's marker only at the start.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.|^[-+=]")
_ORDERED_LIST = re.compile(r"^(\d+)([.)])(?= |$)")


def csv(table: Table) -> bytes:
    """Numbers keep all their digits, and an interval takes two columns."""
    styles = table.columns.values()
    headings = [
        re.sub(r"\W+", "_", f"{heading} {end}".lower()).strip("_")
        for heading, style in table.columns.items()
        for end in (("low", "high") if style == "interval" else ("",))
    ]

    def cells(row: Sequence[Any]) -> Iterator[tables.Cell]:
        for cell, style in zip(row, styles, strict=True):
            yield from (cell or (None, None)) if style == "interval" else (cell,)

    return tables.table_bytes(".csv", headings, (list(cells(row)) for row in table.rows))


def latex(table: Table) -> bytes:
    """A `tabular` for `\\input`, with the rules of the booktabs package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in table.numeric())
    return _text(
        rf"% {one_line(table.title)}. Needs \usepackage{{booktabs}}.",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *map(line, table.shown_rows()),
        r"\bottomrule",
        r"\end{tabular}",
    )


def markdown(title: str, description: str, sections: Sequence[Section]) -> bytes:
    parts = [f"# {_escaped(title)}", _escaped(description)]
    for section in sections:
        parts += [f"## {section.title}", *map(_markdown_block, section.blocks)]
    return _text("\n\n".join(filter(None, parts)))


def _markdown_block(block: Block) -> str:
    if isinstance(block, Table):
        rule = "|".join("--:" if numeric else ":--" for numeric in block.numeric())
        head, *rows = (" | ".join(map(_escaped, row)) for row in [block.columns, *block.shown_rows()])
        return "\n".join([f"**{_escaped(block.title)}**\n", *(f"| {row} |" for row in [head, rule, *rows])])
    if isinstance(block, Forest):
        return f"![Forest plot]({block.file})\n\n{_escaped(block.caption)}"
    lead = f"**{_escaped(block.lead)}** " if block.lead else ""
    return ("> " if block.block == "warning" else "") + lead + _escaped(block.text)


def _escaped(text: str) -> str:
    return _ORDERED_LIST.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", one_line(text).strip()))


def _text(*lines: str) -> bytes:
    return ("\n".join(lines) + "\n").encode()
