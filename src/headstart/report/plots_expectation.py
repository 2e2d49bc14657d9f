"""The plot of all tasks against expectation."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from headstart.errors import InputError
from headstart.report.formatting import shorten
from headstart.report.plots_style import BLUE, GREY, INK, ORANGE, RULE, literal, panel

_MOST_NAMED = 60
_WIDTH = 6.5  # in inches
_NEEDED = ("task", "difference", "low", "high", "standing")
# Neither side is red, since more of an outcome may be good or bad.
_STYLES = {"above": (BLUE, ">"), "unclear": (GREY, "o"), "below": (ORANGE, "<")}


def plot_tasks(table: pd.DataFrame) -> Figure:
    """Draw how far each task lies above or below what is expected of it, with its interval.

    Parameters
    ----------
    table : DataFrame
        What a transfer model's `compare_tasks` returns, or some of its rows. The first row is
        drawn at the top. The tasks are named if there are at most 60.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with its `savefig`.

    Examples
    --------
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> model = hs.TransferClassifier(task="task", effort="linear")
    >>> model = model.fit(pixels[["task", "x", "y"]], pixels["label"])
    >>> figure = hs.plot_tasks(model.compare_tasks())
    >>> sorted(name.get_text() for name in figure.axes[0].get_yticklabels())
    ['T0', 'T1', 'T2', 'T3']
    """
    if not isinstance(table, pd.DataFrame) or not set(_NEEDED) <= set(table.columns):
        raise InputError("plot_tasks takes the table that a model's compare_tasks returns.")
    if not len(table):
        raise InputError("There are no tasks to plot.")
    named = len(table) <= _MOST_NAMED
    figure, axes = panel(
        "Tasks against expectation", height=1.6 + 0.19 * len(table) if named else 6
    )
    figure.set_figwidth(_WIDTH)
    for standing, (colour, marker) in _STYLES.items():
        rows = np.flatnonzero(table["standing"] == standing)
        own, key = table.iloc[rows], f"{standing} ({len(rows):,})"
        axes.hlines(
            rows, own["low"], own["high"], color=colour, alpha=0.5, lw=1.5 if named else 0.6
        )
        axes.plot(own["difference"], rows, marker, color=colour, ms=5 if named else 2, label=key)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.grid(axis="x", color=RULE)
    names = [shorten(task, 24) for task in table["task"]] if named else []
    axes.set_yticks(range(len(names)), names, **literal())
    margin = max(1, len(table) / 50)
    axes.set_ylim(len(table) - 1 + margin, -margin)
    if not named:
        axes.set_ylabel(f"{len(table):,} tasks", **literal())
    if "positive" in table.attrs:
        axes.xaxis.set_major_formatter(FuncFormatter(_points))
    axes.set_xlabel(_caption(table), **literal())
    figure.legend(
        loc="outside lower center", ncols=3, frameon=False, markerscale=1 if named else 2.5
    )
    return figure


def _points(share: float, _: object) -> str:
    return f"{100 * round(share, 12):zg}".replace("-", "\N{MINUS SIGN}")


def _caption(table: pd.DataFrame) -> str:
    about = table.attrs
    label = shorten(about.get("label") or "outcome", 20)
    quantity, notes = f"Mean {label}", []
    if "positive" in about:
        quantity, notes = (
            f"Rate of {label} = {shorten(about['positive'], 14)}",
            ["percentage points"],
        )
    if "level" in about:
        notes.append(f"{100 * about['level']:g}% intervals")
    return f"{quantity}: difference from expected" + f"\n({'; '.join(notes)})" * bool(notes)
