"""Compare methods with the baselines: over all tasks, and task by task."""

from itertools import product

import numpy as np
import pandas as pd

from headstart.evaluation.findings.curves import labels_saved
from headstart.evaluation.findings.gains import Gains
from headstart.evaluation.findings.verdict import Judgement
from headstart.evaluation.kinds.kind import Kind
from headstart.evaluation.statistics.significance import holm, t_interval
from headstart.report.wording import Wording

OUTCOMES = ["helped", "hurt", "undecided"]


def compare(gains: Gains, episodes: pd.DataFrame, kind: Kind, wording: Wording) -> pd.DataFrame:
    baselines, counts, rows = wording.baselines, episodes.groupby(["method", "shots"]), []
    compared = [name for name in gains.methods if name not in baselines]
    for method, shots, baseline in product(compared, gains.shots, baselines):
        pair = pd.concat(counts.get_group((name, shots)) for name in (method, baseline))
        rows.append(
            {"method": method, "baseline": baseline, "shots": shots}
            | gains.gain(method, baseline, shots).columns()
            | kind.further_tests(pair)
        )
    table = pd.DataFrame(rows)
    table.insert(7, "p_adjusted", holm(table["p_value"].to_numpy()))
    return table


def task_outcomes(rows: pd.DataFrame, rival: str, rare: bool) -> pd.DataFrame:
    """Each task's gain over the rival. Its interval counts a row once, however often tested."""
    keys = ["task", "row", "weight"]
    losses = rows[rows["shots"] > 0].pivot_table("loss", keys, "method", sort=False)
    gains = losses.drop(columns=rival).rsub(losses[rival], axis="index")
    weights = losses.index.to_frame()["weight"]
    shares = weights / weights.groupby("task").transform("sum")
    weighted, sizes = gains.mul(shares, axis="index").groupby("task"), shares.groupby("task").size()
    squares = (gains - weighted.transform("sum")) ** 2
    variances = squares.mul(shares**2, axis="index").groupby("task").sum()
    if rare:
        # A task that happens to have no case shows almost none of the variance that it is open to.
        usual = np.outer((shares**2).groupby("task").sum(), squares.mean())
        variances = variances.clip(lower=usual)
    errors = variances.mul(sizes / (sizes - 1).where(sizes > 1), axis="index") ** 0.5
    means = weighted.sum()
    parts = {
        name: pd.DataFrame(t_interval("gain", means[name], errors[name], sizes)) for name in gains
    }
    table = pd.concat(parts, names=["method"])
    rounding = 1e-9 * losses[rival].mean()
    clear = [table["gain_low"] > rounding, table["gain_high"] < -rounding]
    table["outcome"] = np.select(clear, OUTCOMES[:2], OUTCOMES[2])
    return table.swaplevel().reset_index()


def summarise(
    curves: pd.DataFrame, outcomes: pd.DataFrame, found: Judgement, wording: Wording
) -> pd.DataFrame:
    few_shot = curves[curves["shots"] > 0].groupby("method", sort=False)
    table = few_shot[[*wording.names, *wording.unshown]].mean()
    losses = curves.pivot(index="shots", columns="method", values=wording.loss)
    strongest = losses[list(wording.baselines)].min(axis="columns")

    def saving(method: str) -> tuple[float, bool]:
        """Against a flat curve any difference would be worth every label, so it must be clear."""
        saved, at_least = labels_saved(losses[method], strongest)
        real = method in (found.ahead if saved > 0 else found.ahead | found.behind)
        return (saved, at_least) if real else (0.0, False)

    table["labels_saved"], table["saved_at_least"] = zip(*map(saving, table.index), strict=True)
    shares = pd.crosstab(outcomes["method"], outcomes["outcome"], normalize="index")
    return table.join(shares.reindex(columns=OUTCOMES, fill_value=0.0)).reset_index()
