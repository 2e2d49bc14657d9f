"""Which of the findings to show. Every selection is bounded, however many tasks there are."""

import numpy as np
import pandas as pd

from headstart.report.findings import Findings, wording_of
from headstart.report.wording import POOLED, TARGET_ONLY

MOST_GAINS = 80
MOST_MAPPED = 600
MOST_EFFECTS = 8
MOST_PREDICTIONS = 150
SMALLEST_BIN = 0.005
_TRAILING = 1.1  # times the loss of ignoring the columns


def measured(findings: Findings, measure: str) -> bool:
    return bool(np.isfinite(findings.curves[measure]).any())


def leaders(findings: Findings) -> list[str]:
    """The best method, and all that do about as well as ignoring the columns or better."""
    wording = wording_of(findings)
    losses = findings.summary.set_index("method")[wording.loss]
    return [findings.best, *losses.index[losses <= _TRAILING * losses[wording.naive]]]


def ranked_gains(findings: Findings) -> pd.DataFrame:
    """The best method's outcome on each task, from the worst to the best."""
    outcomes = findings.outcomes[findings.outcomes["method"] == findings.best]
    return outcomes.dropna(subset="gain").sort_values("gain", kind="stable")


def evenly_spaced(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` rows, always with the first and the last."""
    return rows.iloc[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def sampled_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    groups = predictions.groupby(["method", "shots"], sort=False)
    samples = [evenly_spaced(own, MOST_PREDICTIONS) for _, own in groups]
    return pd.concat(samples or [predictions], ignore_index=True)


def calibration_shots(findings: Findings) -> list[int]:
    """The fewest labels above zero, and the most."""
    shots = sorted(findings.calibration["shots"].unique())
    shots = [count for count in shots if count > 0] or shots
    return sorted({int(count) for count in shots[:1] + shots[-1:]})


def calibration_bins(findings: Findings, shots: int) -> pd.DataFrame:
    """The best method beside its two rivals, without bins so thin that they are mostly noise."""
    bins = findings.calibration
    wanted = bins["method"].isin([findings.best, TARGET_ONLY, POOLED]) & (bins["shots"] == shots)
    return bins[wanted & (bins["share"] >= SMALLEST_BIN)].sort_values("predicted", kind="stable")


def plotted_effects(findings: Findings) -> pd.DataFrame:
    """Effects of a typical change. An error that was not measured is NaN."""
    effects = findings.effects
    effects = effects[~effects["feature"].isin(wording_of(findings).unplotted_terms)]
    groups = effects.loc[effects["level"] == "(between groups)", "feature"]
    effects = effects[~effects["feature"].isin(groups)]
    sizes = effects.reindex(columns=["shared", "shared_sd", "spread_low"])
    return effects.assign(**sizes.mul(effects["typical_change"], axis="index"))


def largest_effects(findings: Findings, by: str) -> pd.DataFrame:
    """Largest `by` first, without zeros. A term appears once, for its top class."""
    effects = plotted_effects(findings)
    ranked = effects[effects[by].abs() > 0].sort_values(
        by, key=np.abs, ascending=False, kind="stable"
    )
    return ranked.drop_duplicates(["feature", "level"]).head(MOST_EFFECTS)


def count_differences(findings: Findings) -> dict[str, int]:
    """How many spreads were `measured`, clearly `differ` from zero, and `disagree` in direction.

    `levels` counts the intercepts that differ, where the plots leave those out.
    """
    if "spread_low" not in findings.effects:
        return {"measured": 0, "differ": 0, "disagree": 0, "levels": 0}
    effects = plotted_effects(findings)
    least = effects["spread_low"]
    return {
        "measured": int(least.notna().sum()),
        "differ": int((least > 0).sum()),
        "disagree": int((least > effects["shared"].abs()).sum()),
        "levels": int((findings.effects["spread_low"] > 0).sum() - (least > 0).sum()),
    }
