"""Plots that compare methods."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from headstart.errors import counted, require_choice
from headstart.report import selection
from headstart.report.findings import Findings, wording_of
from headstart.report.formatting import shorten
from headstart.report.plots_style import (
    BLUE,
    GREY,
    INK,
    RED,
    RULE,
    SKY,
    PlainFigure,
    literal,
    method_styles,
    panel,
)
from headstart.report.wording import INTERVAL, SHARES

_FURTHEST = 24  # steps ahead that are drawn
_LOGGED_RANGE = 30  # positive labels whose largest is this many times the least get log axes


def learning_curves(findings: Findings, measure: str | None = None) -> Figure:
    """Each method's `measure` against the number of labels, with 95% bands and a legend."""
    figure = curves_panel(findings, measure or wording_of(findings).loss)
    figure.set_size_inches(7.2, 4)
    styles = method_styles(findings)
    # The names go in afterwards: a legend would hide any that starts with an underscore.
    handles = [Line2D([], [], **style) for style in styles.values()]
    names = ["method"] * len(handles)
    key = figure.legend(handles, names, loc="outside right center", frameon=False, handlelength=3)
    for text, method in zip(key.get_texts(), styles, strict=True):
        text.set(text=shorten(method, 26), **literal())
    return figure


def curves_panel(findings: Findings, measure: str) -> Figure:
    titles = wording_of(findings).titles
    require_choice("measure", measure, titles)
    figure, axes = panel(titles[measure], "Labels from the new task")
    curves = findings.curves.sort_values("shots", kind="stable")
    # The numbers of labels usually double, so each gets an equal step.
    steps = {shots: step for step, shots in enumerate(curves["shots"].unique())}
    for method, style in reversed(method_styles(findings).items()):
        curve = curves[curves["method"] == method]
        across = curve["shots"].map(steps).to_numpy(float)
        low, high = curve[f"{measure}_low"], curve[f"{measure}_high"]
        if method == findings.best or "rare" not in findings.facts:  # more would flood its scale
            axes.fill_between(across, low, high, color=style["color"], alpha=0.13, linewidth=0)
        axes.plot(across, curve[measure], **style)
    ticks = list(steps)[:: 1 + len(steps) // 11]
    axes.set_xticks([steps[shots] for shots in ticks], [str(shots) for shots in ticks])
    axes.grid(axis="y", color=RULE)
    if "rare" in findings.facts and selection.measured(findings, measure):
        _fit_to_leaders(axes, findings, measure)
    if measure == "coverage":
        axes.axhline(INTERVAL, color=INK, linewidth=0.8, zorder=1)
    if not selection.measured(findings, measure):
        axes.set_yticks([])
        axes.text(0.5, 0.5, "Not measurable", ha="center", transform=axes.transAxes, **literal())
    elif measure in SHARES:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    return figure


def horizon_panel(findings: Findings, measure: str) -> Figure:
    figure, axes = panel(wording_of(findings).titles[measure], "Steps ahead")
    rows = findings.horizons[findings.horizons["horizon"] <= _FURTHEST]
    for method, style in reversed(method_styles(findings).items()):
        own = rows[rows["method"] == method]
        axes.plot(own["horizon"], own[measure], **style, markevery=1 + len(own) // 13)
    axes.locator_params("x", integer=True)
    axes.grid(axis="y", color=RULE)
    if measure == "coverage":
        axes.axhline(INTERVAL, color=INK, linewidth=0.8, zorder=1)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    return figure


def _fit_to_leaders(axes: Axes, findings: Findings, measure: str) -> None:
    """A method that starts at even odds is so far off that the rest would merge into one line."""
    curves = findings.curves
    leading = curves[curves["method"].isin(selection.leaders(findings))][measure]
    low, high = leading.min(), leading.max()
    margin = 0.25 * (high - low) or 0.05 * high or 0.05
    axes.set_ylim(max(low - margin, 0), high + margin)
    visible = curves[measure].between(*axes.get_ylim()).groupby(curves["method"]).any()
    if hidden := list(visible.index[~visible]):
        names = shorten(", ".join(hidden), 30)
        axes.set_xlabel(f"{axes.get_xlabel()}\nOff the scale: {names}", **literal())


def calibration_panel(findings: Findings, shots: int) -> Figure:
    across, up = wording_of(findings).calibration_axes
    figure, axes = panel(f"With {counted(shots, 'label')}", across, height=3.5)
    bins = selection.calibration_bins(findings, shots)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for method, style in reversed(method_styles(findings).items()):
        own = bins[bins["method"] == method]
        axes.plot(own["predicted"], own["observed"], **style)
    reach, leading = 1.0, bins[bins["method"].isin(selection.leaders(findings))]
    if "rare" in findings.facts and len(leading):
        reach = min(1.2 * leading[["predicted", "observed"]].to_numpy().max(), 1) or 1.0
    axes.set(xlim=(-0.03 * reach, 1.03 * reach), ylim=(-0.03 * reach, 1.03 * reach))
    axes.set_ylabel(up, **literal())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    axes.grid(color=RULE)
    return figure


def predictions_panel(rows: pd.DataFrame, shots: int) -> Figure:
    """Each label above its predicted mean, with the interval that should hold it."""
    figure, axes = panel(f"With {counted(shots, 'label')}", "Predicted mean", height=3.7)
    values = rows[["actual", "predicted", "low", "high"]].to_numpy()
    ends = values.min(), values.max()
    shown = rows[rows["shots"] == shots]
    inside = shown["actual"].between(shown["low"], shown["high"])
    axes.plot(ends, ends, color=GREY, linewidth=0.8)
    axes.vlines(shown["predicted"], shown["low"], shown["high"], color=SKY, alpha=0.4)
    axes.plot("predicted", "actual", "o", data=shown[inside], color=BLUE, ms=3, label="inside")
    axes.plot("predicted", "actual", "x", data=shown[~inside], color=RED, ms=4, label="outside")
    if 0 < _LOGGED_RANGE * ends[0] < ends[1]:
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 3) if ends[1] < 200 * ends[0] else (1,)))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter("{x:g}")
    axes.set_ylabel("Actual", **literal())
    axes.grid(color=RULE)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, handletextpad=0)
    return figure


def swatch(style: dict[str, Any]) -> Figure:
    """A method's line and marker, for a key that the page can wrap like any text."""
    figure = PlainFigure(figsize=(0.42, 0.14))
    figure.add_artist(Line2D([0, 0.5, 1], [0.5, 0.5, 0.5], markevery=[1], **style))
    return figure
