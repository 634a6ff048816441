"""The forest plot. Its text stays text and its layout is fixed, so no installed font affects its bytes."""

import io
import warnings
from collections.abc import Sequence
from itertools import groupby

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pibench.stages.analysis import Contrast
from pibench.stages.wording import one_line, shown
from pibench.stats import Difference

WIDTH, ROW, TOP, BOTTOM = 9.0, 0.24, 0.4, 0.6  # inches
PLOT_LEFT, PLOT_RIGHT = 0.29, 0.73  # shares of the width
LABEL_LENGTH = 34
GREY = "#8a939d"
# Told apart by shape too, for print and for readers without colour vision.
MARKS = {"better": ("#00694c", ">"), "worse": ("#a83800", "<"), "inconclusive": ("#1c2229", "o")}
SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "pibench", "text.parse_math": False, "font.size": 9}


def draw(contrasts: Sequence[Contrast]) -> bytes:
    """One row for each contrast, under a heading for each run of one endpoint."""
    rows: list[str | Contrast] = []
    for endpoint, group in groupby(contrasts, lambda contrast: contrast.endpoint):
        rows += [endpoint, *group]
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's own fonts draw the text.
        figure, axes = _frame(len(rows), _reach(contrasts))
        for place, row in enumerate(rows):
            if isinstance(row, str):
                _write(axes, 0.01, place, _shortened(row), weight="bold")
                axes.axhline(place - 0.5, color="#d5dae0", linewidth=0.5)
            else:
                _write(axes, 0.025, place, _shortened(row.comparison) + " †" * row.exploratory)
                _write(axes, PLOT_RIGHT + 0.015, place, _figures(row.result))
                if row.result:
                    _mark(axes, place, row.result)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue()


def _reach(contrasts: Sequence[Contrast]) -> float:
    results = [contrast.result for contrast in contrasts if contrast.result]
    ends = [
        end for one in results for end in (one.difference, *one.bootstrap_interval, *(one.interval or ()))
    ]
    return 1.08 * max([0.05, *map(abs, ends)])


def _frame(rows: int, reach: float) -> tuple[Figure, Axes]:
    height = TOP + rows * ROW + BOTTOM
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((PLOT_LEFT, BOTTOM / height, PLOT_RIGHT - PLOT_LEFT, rows * ROW / height))
    axes.set(xlim=(-reach, reach), ylim=(rows - 0.5, -0.5), yticks=[], xlabel="Candidate minus baseline")
    axes.locator_params(axis="x", nbins=6)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    key = [
        Line2D([], [], color=MARKS["inconclusive"][0], linewidth=2, label="Calibrated interval"),
        Line2D([], [], color=GREY, linewidth=1, label="Bootstrap interval"),
    ]
    axes.legend(handles=key, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return figure, axes


def _mark(axes: Axes, place: int, result: Difference) -> None:
    colour, shape = MARKS[result.verdict]
    axes.plot(result.bootstrap_interval, [place + 0.26] * 2, color=GREY, linewidth=1, solid_capstyle="butt")
    if result.interval:
        axes.plot(result.interval, [place] * 2, color=colour, linewidth=2, solid_capstyle="butt")
    fill = colour if result.interval else "white"
    axes.plot([result.difference], [place], marker=shape, color=colour, markerfacecolor=fill, markersize=6)


def _figures(result: Difference | None) -> str:
    if result is None:
        return "not evaluated"
    interval = shown(result.interval, "interval") if result.interval else "too little data"
    return f"{shown(result.difference, 'signed')} {interval}"


def _write(axes: Axes, across: float, place: int, text: str, weight: str = "normal") -> None:
    x = (across - PLOT_LEFT) / (PLOT_RIGHT - PLOT_LEFT)
    axes.text(x, place + 0.18, text, weight=weight, transform=axes.get_yaxis_transform())


def _shortened(label: str) -> str:
    label, half = one_line(label), LABEL_LENGTH // 2
    return label if len(label) <= LABEL_LENGTH else f"{label[: half - 1]}…{label[-half:]}"
