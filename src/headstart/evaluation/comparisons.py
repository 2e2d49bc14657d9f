"""Compare methods with the baselines: over all tasks, and task by task."""

import numpy as np
import pandas as pd

from headstart.evaluation.curves import labels_saved
from headstart.evaluation.kind import Kind
from headstart.evaluation.significance import holm, mean_interval, paired_t_test
from headstart.report.wording import TARGET_ONLY, Wording

OUTCOMES = ["helped", "hurt", "undecided"]


def compare(by_task: pd.DataFrame, episodes: pd.DataFrame, kind: Kind) -> pd.DataFrame:
    losses = by_task.pivot(index="task", columns=["method", "shots"], values=kind.wording.loss)
    baselines = kind.wording.baselines
    counts, rows = episodes.groupby(["method", "shots"]), []
    for method, shots in losses.columns:
        for baseline in baselines if method not in baselines else ():
            ours, theirs = losses[method, shots], losses[baseline, shots]
            pair = pd.concat(counts.get_group((name, shots)) for name in (method, baseline))
            rows.append(
                {"method": method, "baseline": baseline, "shots": shots}
                | mean_interval("gain", theirs - ours)
                | {"p_value": paired_t_test(theirs, ours)}
                | kind.further_tests(pair)
            )
    table = pd.DataFrame(rows)
    table.insert(7, "p_adjusted", holm(table["p_value"].to_numpy()))
    return table


def task_outcomes(rows: pd.DataFrame) -> pd.DataFrame:
    """Each task's gain over target-only. Its interval counts a row once, however often tested."""
    losses = rows[rows["shots"] > 0].pivot_table("loss", ["task", "row"], "method", sort=False)
    gains = losses.drop(columns=TARGET_ONLY).rsub(losses[TARGET_ONLY], axis="index")
    groups = gains.stack().groupby(["method", "task"], sort=False)
    table = pd.DataFrame(mean_interval("gain", groups))
    rounding = 1e-9 * losses[TARGET_ONLY].mean()
    clear = [table["gain_low"] > rounding, table["gain_high"] < -rounding]
    table["outcome"] = np.select(clear, OUTCOMES[:2], OUTCOMES[2])
    return table.swaplevel().reset_index()


def summarise(curves: pd.DataFrame, outcomes: pd.DataFrame, wording: Wording) -> pd.DataFrame:
    few_shot = curves[curves["shots"] > 0].groupby("method", sort=False)
    table = few_shot[list(wording.names)].mean()
    losses = curves.pivot(index="shots", columns="method", values=wording.loss)
    saved = [labels_saved(losses[method], losses[TARGET_ONLY]) for method in table.index]
    table["labels_saved"], table["saved_at_least"] = zip(*saved, strict=True)
    table.loc[TARGET_ONLY, "labels_saved"] = 0.0
    shares = pd.crosstab(outcomes["method"], outcomes["outcome"], normalize="index")
    return table.join(shares.reindex(columns=OUTCOMES, fill_value=0.0)).reset_index()
