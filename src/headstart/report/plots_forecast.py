"""The plot of tasks' histories and forecasts."""

from functools import partial

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from headstart.report.formatting import shorten
from headstart.report.plots_style import BLUE, GREY, INK, RULE, TEXT_SIZE, PlainFigure, literal

MOST_TASKS = 24
_ACROSS = 3
_PANEL = 3.6, 2.3  # in inches
_HISTORY, _LEAST_HISTORY = 4, 36  # labels shown: so many for each row forecast, and at least


def forecast_panels(past: pd.DataFrame, future: pd.DataFrame, label: str, level: float) -> Figure:
    """Both have `task` and `time`. The past adds `value`, the future `mean`, `low` and `high`."""
    tasks = future["task"].unique()[:MOST_TASKS]
    across, down = min(len(tasks), _ACROSS), -(-len(tasks) // _ACROSS)
    size = max(across, 1.7) * _PANEL[0], down * _PANEL[1] + 0.6
    figure = PlainFigure(figsize=size, layout="constrained")
    for place, task in enumerate(tasks, 1):
        axes, ahead = figure.add_subplot(down, across, place), future[future["task"] == task]
        ahead = ahead.sort_values("time", kind="stable")
        known = past[past["task"] == task].tail(max(_HISTORY * len(ahead), _LEAST_HISTORY))
        axes.plot(known["time"], known["value"], ".-", color=INK, ms=3, lw=0.8, label="history")
        axes.plot(ahead["time"], ahead["mean"], ".-", color=BLUE, ms=3, label="forecast")
        band = axes.fill_between if ahead["time"].nunique() > 1 else partial(axes.vlines, lw=6)
        band(
            ahead["time"],
            ahead["low"],
            ahead["high"],
            color=BLUE,
            alpha=0.2,
            label=f"{level:.0%} interval",
        )
        axes.set_title(shorten(task, 30), loc="left", fontweight="bold", **literal())
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.spines["bottom"].set_color(GREY)
        axes.tick_params(labelsize=TEXT_SIZE - 1, labelcolor=INK, length=0)
        axes.grid(axis="y", color=RULE)
        axes.set_axisbelow(True)
        if ahead["time"].dtype.kind == "M":
            axes.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=2, maxticks=6))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks, show_offset=False))
    figure.supylabel(shorten(label, 40), **literal())
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure
