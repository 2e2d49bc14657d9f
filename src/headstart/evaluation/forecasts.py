"""What a test forward in time adds: two rules of thumb as baselines, and scores by horizon."""

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.evaluation.kinds.numbers import LEVELS, NumberKind
from headstart.evaluation.splitting.splits import Episodes, Grouped
from headstart.evaluation.table import Table
from headstart.report.wording import LAST_SEASON, LAST_VALUE

_SEASONS = "hour", "weekday", "week", "month", "quarter"  # the first that a table has is used
_LONGEST_LAG = 120


def rules_for(table: Table) -> list[str]:
    if table.order is None or type(table.kind) is not NumberKind:
        return []
    return [LAST_VALUE] + [LAST_SEASON] * (_season_slot(table) is not None)


def by_rule(rule: str, table: Table, sources: Array, whole: Table, episodes: Episodes) -> Array:
    """A label that the task has shown, plus the errors that repeating one made in the sources.

    The last season falls back on the last value until the task has shown that phase. `whole` is
    the table with the seasons of all its rows.
    """
    assert table.order is not None
    labels, (known, test) = table.labels, episodes[3:]
    if not episodes.shots:
        return np.tile(
            table.kind.guess(labels[sources], table.weights[sources]), (len(test.rows), 1)
        )
    shown = pd.DataFrame({"task": known.owners, "phase": 0, "place": np.arange(len(known.rows))})
    asked = pd.DataFrame({"task": test.owners, "phase": 0})
    places = np.cumsum(known.sizes)[test.owners] - 1
    if rule == LAST_SEASON:
        phases = whole.values[:, _season_slot(whole)]
        latest = shown.assign(phase=phases[known.rows]).groupby(["task", "phase"])["place"].max()
        found = latest.reindex(pd.MultiIndex.from_frame(asked.assign(phase=phases[test.rows])))
        places = np.where(found.isna(), places, found).astype(int)
    lags = (known.sizes[test.owners] - known.ranks[places] + test.ranks).clip(max=_LONGEST_LAG)
    ratios = bool((labels > 0).all())  # series of different sizes err in proportion
    scaled, past = (
        np.log(labels) if ratios else labels,
        table.tasks.where(np.isin(table.tasks.rows, sources)),
    )
    errors = np.array([_errors(scaled, past, lag) for lag in range(1, lags.max() + 1)])
    quantiles = scaled[known.rows[places], None] + errors[lags - 1]
    quantiles = np.exp(quantiles) if ratios else quantiles
    return np.column_stack([labels[known.rows[places]], quantiles])


def by_horizon(table: Table, predicted: Array, test: Grouped) -> pd.DataFrame:
    """Sums of the measures, with the `rows` that they are over. A task's first test time is 1."""
    assert table.order is not None
    steps = np.cumsum(np.diff(table.order.times[test.rows], prepend=np.nan) != 0)
    steps -= steps[(np.cumsum(test.sizes) - test.sizes)[test.owners]]
    found = table.kind.episode_measures(
        predicted, table.labels[test.rows], steps, table.weights[test.rows]
    )
    found, rows = found.filter([table.kind.wording.loss, "coverage"]), np.bincount(steps)
    return found.mul(rows, axis="index").assign(horizon=np.arange(len(rows)) + 1, rows=rows)


def horizon_means(sums: pd.DataFrame) -> pd.DataFrame:
    """Over the numbers of labels above zero."""
    if sums.empty:
        return pd.DataFrame()
    groups = sums[sums["shots"] > 0].groupby(["method", "horizon"], sort=False)
    totals = groups.sum().drop(columns="shots")
    means = totals.div(totals["rows"], axis="index")
    return means.assign(rows=totals["rows"] // groups["shots"].nunique()).reset_index()


def _season_slot(table: Table) -> int | None:
    features = enumerate(table.schema.features)
    slots = {
        each.part: at for at, each in features if each.name == table.schema.order and each.levels
    }
    return next((slots[name] for name in _SEASONS if name in slots), None)


def _errors(values: Array, past: Grouped, lag: int) -> Array:
    """Where no source is long enough, those of a shorter lag grow as a random walk's would."""
    if not (seen := min(lag, past.sizes.max() - 1)):
        return np.zeros(len(LEVELS))
    later = np.flatnonzero(past.ranks >= seen)
    changes = values[past.rows[later]] - values[past.rows[later - seen]]
    return np.quantile(np.r_[changes, -changes], LEVELS) * np.sqrt(lag / seen)
