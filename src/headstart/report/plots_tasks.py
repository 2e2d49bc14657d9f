"""Plots of single tasks, and of how tasks differ."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from headstart.report.formatting import shorten
from headstart.report.plots_style import BLUE, COLOURS, GREY, INK, RED, RULE, SKY, literal, panel

MOST_NAMED_GAINS = 20
MOST_NAMED_ON_MAP = 40
MARKERS = "osD^vPX*"
_REACH = 1.645  # standard errors to each end of a 90% interval
_OUTCOME_STYLES = {"helped": (BLUE, "^"), "undecided": (GREY, "o"), "hurt": (RED, "v")}


def gains_panel(gains: pd.DataFrame, loss: str) -> Figure:
    """A row per task, with the first row at the bottom."""
    named = len(gains) <= MOST_NAMED_GAINS
    height = 1.4 + 0.19 * len(gains) if named else 4.2
    figure, axes = panel("Gain on each task", f"{loss} saved", height)
    for outcome, (colour, marker) in _OUTCOME_STYLES.items():
        rows = np.flatnonzero(gains["outcome"] == outcome)
        own = gains.iloc[rows]
        axes.hlines(rows, own["gain_low"], own["gain_high"], color=colour, alpha=0.4)
        axes.plot(own["gain"], rows, marker, color=colour, ms=5 if named else 3.5, label=outcome)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.grid(axis="x", color=RULE)
    names = [shorten(task, 15) for task in gains["task"]] if named else []
    axes.set_yticks(range(len(names)), names, **literal())
    axes.set_ylim(-1, len(gains))
    if not named:
        axes.set_ylabel("Tasks, in order of gain", **literal())
    figure.legend(
        loc="outside lower center", ncols=3, frameon=False, handletextpad=0, columnspacing=1
    )
    return figure


def effects_panel(effects: pd.DataFrame, title: str, across: str, name_classes: bool) -> Figure:
    """Names sit above their bars, which leaves both the whole width of a phone."""
    figure, axes = panel(title, across, height=0.9 + 0.42 * len(effects))
    rows = np.arange(len(effects))
    shared, error, spread = effects[["shared", "shared_sd", "spread_low"]].to_numpy(float).T
    axes.hlines(rows, shared - spread, shared + spread, color=SKY, linewidth=7)
    axes.hlines(rows, shared - _REACH * error, shared + _REACH * error, color=BLUE, linewidth=1.5)
    axes.plot(shared, rows, "o", color=BLUE, markersize=6.5, markeredgecolor="white")
    axes.vlines(np.zeros(len(rows)), rows - 0.22, rows + 0.22, color=INK, linewidth=1)
    for row, effect in enumerate(effects.to_dict("records")):
        name = _effect_name(effect, name_classes)
        text = axes.text(0, row - 0.32, name, transform=axes.get_yaxis_transform(), **literal())
        text.set_in_layout(False)
    axes.set(yticks=[], ylim=(len(effects) - 0.55, -0.85))
    axes.grid(axis="x", color=RULE)
    return figure


def map_panel(tasks: pd.DataFrame) -> Figure:
    figure, axes = panel("", height=3.3)
    named = len(tasks) <= MOST_NAMED_ON_MAP
    size, alpha = (7, 1) if named else (4.5, 0.7)
    for number, (_, group) in enumerate(tasks.groupby("group", dropna=False)):
        marker, colour = MARKERS[number % len(MARKERS)], COLOURS[number % len(COLOURS)]
        axes.plot(group["x"], group["y"], marker, color=colour, ms=size, mew=0, alpha=alpha)
    axes.set(xticks=[], yticks=[])
    axes.margins(0.12)
    axes.set_aspect("equal", adjustable="datalim")
    axes.spines[:].set(visible=True, color=RULE)
    if named:
        figure.draw_without_rendering()
        _name_points(axes, tasks)
    return figure


def _effect_name(effect: dict[str, object], name_class: bool) -> str:
    towards = f" → {shorten(effect['class'], 12)}" if name_class else ""
    room = 46 - len(towards)
    if pd.isna(effect["level"]) or effect["level"] == "":
        return shorten(effect["feature"], room) + towards
    level = shorten(effect["level"], max(room // 2, room - len(str(effect["feature"])) - 2))
    return f"{shorten(effect['feature'], room - len(level) - 2)}: {level}{towards}"


def _name_points(axes: Axes, tasks: pd.DataFrame) -> None:
    """Put each name above or below its point, or leave it out where it would cover something."""
    points = axes.transData.transform(tasks[["x", "y"]].to_numpy(float))
    pixels = axes.figure.dpi / 72
    taken = [Bbox([point, point]).padded(3 * pixels) for point in points]
    for task, point in zip(tasks["task"], points, strict=True):
        name = shorten(task, 16)
        # An estimate, since the browser chooses the font.
        half = np.array([3 * len(name) + 1, 5]) * pixels
        for rise in (10, -10):
            centre = point + np.array([0, rise * pixels])
            centre[0] = np.clip(centre[0], axes.bbox.x0 + half[0], axes.bbox.x1 - half[0])
            box = Bbox([centre - half, centre + half])
            if not box.count_overlaps(taken):
                x, y = axes.transData.inverted().transform(centre)
                axes.text(x, y, name, ha="center", va="center", **literal(9.5))
                taken.append(box)
                break
