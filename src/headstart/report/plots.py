"""Plots that compare methods."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from headstart.errors import counted, require_choice
from headstart.report import selection
from headstart.report.findings import Findings
from headstart.report.formatting import MEASURE_TITLES, shorten
from headstart.report.plots_style import GREY, RULE, PlainFigure, literal, method_styles, panel


def learning_curves(findings: Findings, measure: str = "log_loss") -> Figure:
    """Each method's `measure` against the number of labels, with 95% bands and a legend."""
    figure = curves_panel(findings, measure)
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
    require_choice("measure", measure, MEASURE_TITLES)
    figure, axes = panel(MEASURE_TITLES[measure], "Labels from the new task")
    curves = findings.curves.sort_values("shots", kind="stable")
    # The numbers of labels usually double, so each gets an equal step.
    steps = {shots: step for step, shots in enumerate(curves["shots"].unique())}
    for method, style in reversed(method_styles(findings).items()):
        curve = curves[curves["method"] == method]
        across = curve["shots"].map(steps).to_numpy(float)
        low, high = curve[f"{measure}_low"], curve[f"{measure}_high"]
        axes.fill_between(across, low, high, color=style["color"], alpha=0.13, linewidth=0)
        axes.plot(across, curve[measure], **style)
    ticks = list(steps)[:: 1 + len(steps) // 11]
    axes.set_xticks([steps[shots] for shots in ticks], [str(shots) for shots in ticks])
    axes.grid(axis="y", color=RULE)
    if not selection.measured(findings, measure):
        axes.set_yticks([])
        axes.text(0.5, 0.5, "Not measurable", ha="center", transform=axes.transAxes, **literal())
    elif measure == "accuracy":
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    return figure


def calibration_panel(findings: Findings, shots: int) -> Figure:
    figure, axes = panel(f"With {counted(shots, 'label')}", "Predicted probability", height=3.5)
    bins = selection.calibration_bins(findings, shots)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for method, style in reversed(method_styles(findings).items()):
        own = bins[bins["method"] == method]
        axes.plot(own["predicted"], own["observed"], **style)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    axes.set_ylabel("Observed rate", **literal())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(color=RULE)
    return figure


def swatch(style: dict[str, Any]) -> Figure:
    """A method's line and marker, for a key that the page can wrap like any text."""
    figure = PlainFigure(figsize=(0.42, 0.14))
    figure.add_artist(Line2D([0, 0.5, 1], [0.5, 0.5, 0.5], markevery=[1], **style))
    return figure
