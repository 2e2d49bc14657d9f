"""The report: one HTML file that needs nothing else."""

from functools import partial
from typing import Any

import jinja2
import matplotlib.style
from markupsafe import Markup

from headstart.errors import counted
from headstart.report import plots, plots_tasks, selection
from headstart.report.findings import Findings, wording_of
from headstart.report.formatting import decimal, labels_saved, loss_digits, percent, shorten
from headstart.report.plots_style import method_styles
from headstart.report.svg import inline
from headstart.report.wording import POOLED, SHARES, TARGET_ONLY, TOP

HEADLINES = {
    "transfer": "Transfer helps",
    "pool": "Pooling is as good",
    "no-gain": "No clear gain from transfer",
    "hurts": "Transfer hurts",
    "too-few-tasks": "Too few tasks to tell",
}
MOST_HURT, MOST_COLUMNS, MOST_SKIPPED = 10, 200, 20
_FILTERS: tuple[Any, ...] = counted, labels_saved, percent, shorten


def render(findings: Findings) -> str:
    """The whole report. The same findings always give the same text."""
    wording = wording_of(findings)
    # A user's own plot theme, such as a dark one, would not suit the page.
    with matplotlib.style.context("default"):
        return _template(wording.outcome, loss_digits(findings)).render(
            wording=wording,
            shares=SHARES,
            top=TOP,
            findings=findings,
            facts=findings.facts,
            headline=HEADLINES[findings.conclusion],
            summary=findings.summary.sort_values(wording.loss, kind="stable").to_dict("records"),
            curves=_curves(findings),
            horizons=_horizons(findings),
            gains=_gains(findings),
            predictions=_predictions(findings),
            calibration=_calibration(findings),
            effects=_effects(findings),
            differences=selection.count_differences(findings),
            task_map=_task_map(findings),
            columns=findings.columns.head(MOST_COLUMNS).fillna({"note": ""}).to_dict("records"),
            skipped=findings.skipped.head(MOST_SKIPPED).to_dict("records"),
        )


def _template(outcome: str, digits: int) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("headstart.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({each.__name__: each for each in _FILTERS})
    environment.filters["decimal"] = partial(decimal, digits=digits)
    return environment.get_template(f"{outcome}.html")


def _key(findings: Findings, name: str, shown: list[str]) -> dict[str, Markup]:
    return {
        method: inline(plots.swatch(style), f"{name}-key-{number}")
        for number, (method, style) in enumerate(method_styles(findings).items())
        if method in shown
    }


def _curves(findings: Findings) -> dict[str, Any]:
    wording = wording_of(findings)
    panels = [
        inline(plots.curves_panel(findings, measure), measure, f"Learning curves: {title}")
        for measure, title in wording.titles.items()
        if measure not in ("brier", *wording.unshown) and selection.measured(findings, measure)
    ]
    return {"panels": panels, "key": _key(findings, "curves", list(findings.curves["method"]))}


def _horizons(findings: Findings) -> list[Markup]:
    titles = wording_of(findings).titles
    return [
        inline(plots.horizon_panel(findings, measure), f"horizon-{measure}", f"By horizon: {title}")
        for measure, title in titles.items()
        if measure in findings.horizons
    ]


def _gains(findings: Findings) -> dict[str, Any] | None:
    ranked = selection.ranked_gains(findings)
    if ranked.empty:
        return None
    shown = selection.evenly_spaced(ranked, selection.MOST_GAINS)
    hurt = ranked[ranked["outcome"] == "hurt"]
    wording = wording_of(findings)
    panel = plots_tasks.gains_panel(shown, wording.names[wording.loss])
    return {
        "panel": inline(panel, "gains", "Gain on each task"),
        "shown": len(shown),
        "total": len(ranked),
        "counts": ranked["outcome"].value_counts().to_dict(),
        "worst": (ranked.head(5) if hurt.empty else hurt.head(MOST_HURT)).to_dict("records"),
    }


def _predictions(findings: Findings) -> list[Markup]:
    if findings.predictions.empty:
        return []
    rows, panels = findings.predictions[findings.predictions["method"] == findings.best], []
    for shots in selection.calibration_shots(findings):
        title = f"Actual against predicted with {counted(shots, 'label')}"
        panels.append(inline(plots.predictions_panel(rows, shots), f"predictions-{shots}", title))
    return panels


def _calibration(findings: Findings) -> dict[str, Any]:
    panels = []
    for shots in selection.calibration_shots(findings):
        title = f"Calibration with {counted(shots, 'label')}"
        panel = plots.calibration_panel(findings, shots)
        panels.append(inline(panel, f"calibration-{shots}", title))
    key = _key(findings, "calibration", [findings.best, TARGET_ONLY, POOLED])
    return {"panels": panels, "key": key}


def _effects(findings: Findings) -> dict[str, Any] | None:
    if findings.effects.empty or selection.largest_effects(findings, "shared").empty:
        return None
    classes = list(dict.fromkeys(findings.effects.get("class", [])))
    across = wording_of(findings).effect_axis
    titles = {"shared": "Largest shared effects", "spread_low": "Effects that clearly vary"}
    panels = []
    for by, title in titles.items():
        largest = selection.largest_effects(findings, by)
        if len(largest):
            panel = plots_tasks.effects_panel(largest, title, across, len(classes) > 1)
            panels.append(inline(panel, by, title))
    return {"panels": panels, "classes": classes}


def _task_map(findings: Findings) -> dict[str, Any] | None:
    if findings.task_map.empty:
        return None
    shown = selection.evenly_spaced(findings.task_map, selection.MOST_MAPPED)
    differences = selection.count_differences(findings)
    if not (differ := differences["differ"] or differences["levels"]):
        shown = shown.assign(group=1)  # chance makes clusters too
    panel = inline(plots_tasks.map_panel(shown), "map", "Map of related tasks")
    groups = shown["group"].nunique()
    return {"panel": panel, "shown": len(shown), "groups": groups, "differ": differ}
