"""The look that all plots share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from headstart.report.findings import Findings, wording_of

# Okabe and Ito's colours, with Tol's indigo and wine, stay apart under colour blindness.
BLUE, GREEN, PINK, SKY = "#0072b2", "#009e73", "#cc79a7", "#56b4e9"
ORANGE, RED, INDIGO, WINE = "#e69f00", "#d55e00", "#332288", "#882255"
INK, GREY, RULE = "#1c2530", "#7b848e", "#e3e7eb"
COLOURS = (BLUE, ORANGE, GREEN, PINK, INDIGO, RED, SKY, WINE)
# At this width in inches, text of this size in points is about 12 pixels high on a phone.
PANEL_WIDTH, TEXT_SIZE = 4.0, 10
_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "headstart"}

Style = dict[str, Any]
_BASELINE_STYLES = (
    (RED, "s", "--"),
    (ORANGE, "^", "-."),
    (GREY, "x", ":"),
    (WINE, "+", ":"),
    (INDIGO, "1", "--"),
)


class PlainFigure(Figure):
    """A figure that keeps SVG text as text and saves the same each time, whoever saves it."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(_SVG_SETTINGS), _any_script():
            super().savefig(*args, **kwargs)

    def draw(self, renderer: Any) -> None:
        with _any_script():
            super().draw(renderer)


@contextmanager
def _any_script() -> Iterator[None]:
    """The viewer's fonts draw SVG text, so a letter missing from matplotlib's does no harm."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def method_styles(findings: Findings) -> dict[str, Style]:
    """The best method first and the baselines last."""
    spare = cycle(zip((BLUE, GREEN, PINK, INDIGO, SKY, WINE, INK), "oDvP*X<", "-" * 7, strict=True))
    methods, styles = findings.curves["method"].unique(), {}
    baselines = dict(zip(wording_of(findings).baselines, _BASELINE_STYLES, strict=False))
    for method in sorted(methods, key=lambda name: (name != findings.best, name in baselines)):
        colour, marker, line = baselines.get(method) or next(spare)
        styles[method] = {"color": colour, "marker": marker, "ls": line, "ms": 4.5, "lw": 1.5}
    return styles


def panel(title: str, across: str = "", height: float = 3.1) -> tuple[Figure, Axes]:
    """An empty plot that fits a phone, and half of a page."""
    figure = PlainFigure(figsize=(PANEL_WIDTH, height), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(title, loc="left", fontsize=TEXT_SIZE, fontweight="bold", color=INK)
    axes.set_xlabel(across, fontsize=TEXT_SIZE, color=INK)
    axes.tick_params(labelsize=TEXT_SIZE, labelcolor=INK, length=0, pad=5)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.set_axisbelow(True)
    axes.locator_params(nbins=5)
    return figure, axes


def literal(size: float = TEXT_SIZE) -> Style:
    """Text properties under which a name is never read as mathematics."""
    return {"parse_math": False, "usetex": False, "fontsize": size, "color": INK}
