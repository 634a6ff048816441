"""The forest plot. Its text stays text and is placed by counting letters, so no font affects its bytes."""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Sequence
from itertools import groupby

import matplotlib.style
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pibench.stages.analysis import Contrast
from pibench.stats import Difference
from pibench.wording import one_line, percent, shown

PLOT, LINE, TOP, BOTTOM, INDENT, LETTER = 3.3, 0.23, 0.55, 0.55, 0.15, 0.078  # inches
LABEL_LETTERS, LABEL_LINES = 42, 4
# A plot with more lines has its scale at the top too.
TALL = 16
GREY = "#8a939d"
# Told apart by shape too, for print and for readers without colour vision.
MARKS = {"better": ("#00694c", "s"), "worse": ("#a83800", "D"), "inconclusive": ("#1c2229", "o")}
SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "pibench", "text.parse_math": False, "font.size": 9}


@frozen
class _Line:
    """A heading, or a line of a contrast's label. The first line of a label has its contrast."""

    text: str
    heading: bool = False
    contrast: Contrast | None = None


def draw(contrasts: Sequence[Contrast], confidence: float) -> bytes:
    """One row for each contrast, under a heading for each run of one endpoint."""
    lines = _lines(contrasts)
    figures = [_figures(line.contrast.result) if line.contrast else "" for line in lines]
    left, right = (
        2 * INDENT + LETTER * max(map(_letters, some)) for some in ([one.text for one in lines], figures)
    )
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's own fonts draw the text.
        figure, axes = _frame(len(lines), left, right, _reach(contrasts))
        for place, (line, figured) in enumerate(zip(lines, figures, strict=True)):
            _write(axes, INDENT * (0.3 if line.heading else 1.3) - left, place, line.text, line.heading)
            if line.heading and place and not lines[place - 1].heading:
                axes.axhline(place - 0.5, color="#d5dae0", linewidth=0.5)
            if line.contrast:
                _write(axes, PLOT + INDENT, place, figured)
            if line.contrast and line.contrast.result:
                _mark(axes, place, line.contrast.result)
        _key(figure, {one.result.verdict for one in contrasts if one.result}, confidence)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue()


def _lines(contrasts: Sequence[Contrast]) -> list[_Line]:
    lines = []
    for endpoint, group in groupby(contrasts, lambda contrast: contrast.endpoint):
        lines += [_Line(text, heading=True) for text in _wrapped(endpoint)]
        for contrast in group:
            first, *rest = _wrapped(contrast.comparison + " †" * contrast.exploratory)
            lines += [_Line(first, contrast=contrast), *map(_Line, rest)]
    return lines


def _wrapped(label: str) -> list[str]:
    """Names often differ only in their middle or at their end, so they are wrapped and not shortened."""
    label = one_line(label)
    width = LABEL_LETTERS * len(label) // max(_letters(label), 1) or 1
    return textwrap.wrap(label, width, max_lines=LABEL_LINES, placeholder="…", break_on_hyphens=False) or [""]


def _letters(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text)


def _reach(contrasts: Sequence[Contrast]) -> float:
    results = [contrast.result for contrast in contrasts if contrast.result]
    ends = [
        end for one in results for end in (one.difference, *one.bootstrap_interval, *(one.interval or ()))
    ]
    return 1.08 * (max(map(abs, ends), default=0) or 0.05)


def _frame(lines: int, left: float, right: float, reach: float) -> tuple[Figure, Axes]:
    width, height = left + PLOT + right, TOP + LINE * (lines + (lines > TALL)) + BOTTOM
    figure = Figure((width, height))
    axes = figure.add_axes((left / width, BOTTOM / height, PLOT / width, lines * LINE / height))
    axes.set(xlim=(-reach, reach), ylim=(lines - 0.5, -0.5), yticks=[], xlabel="Candidate minus baseline")
    axes.locator_params(axis="x", nbins=5)
    axes.spines[["left", "right"]].set_visible(False)
    axes.spines["top"].set_visible(lines > TALL)
    axes.tick_params(top=lines > TALL, labeltop=lines > TALL)
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    return figure, axes


def _key(figure: Figure, verdicts: set[str], confidence: float) -> None:
    level = percent(confidence)
    intervals = [
        Line2D([], [], color=MARKS["inconclusive"][0], linewidth=2, label=f"Calibrated {level} interval"),
        Line2D([], [], color=GREY, linewidth=1, label=f"Bootstrap {level} interval"),
    ]
    marks = [
        Line2D([], [], color=colour, marker=shape, markersize=5, linestyle="", label=verdict.capitalize())
        for verdict, (colour, shape) in MARKS.items()
        if verdict in verdicts
    ]
    for row, handles in enumerate(filter(None, [intervals, marks])):
        place = (0.5, 1 - row * LINE / figure.get_figheight())
        figure.legend(
            handles=handles, loc="upper center", bbox_to_anchor=place, ncols=3, frameon=False, borderaxespad=0
        )


def _mark(axes: Axes, place: int, result: Difference) -> None:
    colour, shape = MARKS[result.verdict]
    axes.plot(result.bootstrap_interval, [place + 0.28] * 2, color=GREY, linewidth=1, solid_capstyle="butt")
    if result.interval:
        axes.plot(result.interval, [place] * 2, color=colour, linewidth=2, solid_capstyle="butt")
    fill = colour if result.interval else "white"
    axes.plot([result.difference], [place], marker=shape, color=colour, markerfacecolor=fill, markersize=5)


def _figures(result: Difference | None) -> str:
    if result is None:
        return "not evaluated"
    more = result.extra_decimals
    interval = shown(result.interval, "interval", more) if result.interval else "too little data"
    return f"{shown(result.difference, 'signed', more)} {interval}"


def _write(axes: Axes, inches: float, place: int, text: str, bold: bool = False) -> None:
    """`inches` count from the plot's left edge."""
    weight = "bold" if bold else "normal"
    axes.text(inches / PLOT, place + 0.18, text, weight=weight, transform=axes.get_yaxis_transform())
