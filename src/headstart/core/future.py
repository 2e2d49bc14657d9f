"""The rows that come next in each task's order, made from the rows that a model holds."""

import numpy as np
import pandas as pd

from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.core.settings import require_count
from headstart.encoding.cells.moments import as_datetimes, read_moments
from headstart.encoding.cells.values import read_numbers
from headstart.encoding.encoders.date import Date
from headstart.errors import InputError, listing

_MONTH = pd.Timedelta(days=365.2425 / 12)
_SHORTEST_MONTH, _DAY = pd.Timedelta(days=28), pd.Timedelta(days=1)
_FORTNIGHT = 10  # weekdays, which show that weekends are skipped


def history(model: FewShotEstimator) -> pd.DataFrame:
    """The labelled rows in time order, with the order as numbers or as local times."""
    if (schema := schema_of(model)).order is None:
        raise InputError("A forecast runs on in time, so it needs a model fitted with an order.")
    rows = model.labels()
    if not len(rows):
        raise InputError("The model holds no labels, so it has no task to forecast.")
    return rows.assign(**{schema.order: times_of(model, rows)}).sort_values(
        schema.order, kind="stable"
    )


def times_of(model: FewShotEstimator, rows: pd.DataFrame) -> pd.Series:
    schema = schema_of(model)
    encoder = next(each for each in schema.encoders if each.name == schema.order)
    if encoder.tag == "time":
        raise InputError(
            f"{encoder.name!r} holds times of day, which do not run on.", column=encoder.name
        )
    if not isinstance(encoder, Date):
        return pd.to_numeric(
            pd.Series(read_numbers(rows[encoder.name]), rows.index), downcast="integer"
        )
    moments = read_moments(rows[encoder.name])
    clock = moments.clock_in(encoder.zones[0]) if len(encoder.zones) == 1 else moments.clock
    return pd.Series(as_datetimes(clock), rows.index)


def future_rows(model: FewShotEstimator, steps: int) -> pd.DataFrame:
    """So many rows after each task's last label, at the usual step between a task's labels."""
    require_count("ahead", steps)
    past, schema = history(model), schema_of(model)
    order, tasks = str(schema.order), past[schema.task] if schema.task else np.zeros(len(past))
    others = [name for name in schema.needed if name not in (order, schema.task)]
    varying = past[others].astype(str).groupby(tasks).nunique().max()
    if unknown := varying.index[varying > 1].tolist():
        raise InputError(
            f"The future of {listing(unknown, 12)} is unknown, since it varies within tasks. "
            "Give a table of the rows to predict, or fit without it.",
            column=unknown[0],
        )
    gaps = past[order].astype(float) if past[order].dtype.kind != "M" else past[order]
    gaps = gaps.groupby(tasks).diff().dropna()
    if not len(gaps := gaps[gaps > gaps * 0]):
        raise InputError(f"No task has labels at two values of {order!r}, so its step is unknown.")
    last = past.groupby(tasks).tail(1)[
        [name for name in schema.names if name in (schema.task, order, *others)]
    ]
    step = gaps.quantile(0.5, "lower")
    ahead = [
        last.assign(**{order: _later(last[order], step, n + 1, past[order])}) for n in range(steps)
    ]
    return pd.concat(ahead).sort_values([*filter(None, [schema.task]), order], ignore_index=True)


def _later(last: pd.Series, step: pd.Timedelta | float, count: int, past: pd.Series) -> pd.Series:
    if not isinstance(step, pd.Timedelta):
        whole = last.dtype.kind == "i" and step.is_integer()
        return (last.astype(float) + count * step).astype(np.int64 if whole else float)
    if step >= _SHORTEST_MONTH and past.dt.day_of_week.nunique() > 1:
        later = last + pd.DateOffset(months=count * round(step / _MONTH))
        return later + pd.offsets.MonthEnd(0) if past.dt.is_month_end.all() else later
    if step == _DAY and past.nunique() >= _FORTNIGHT and (past.dt.day_of_week < 5).all():
        return last + pd.offsets.BDay(count)
    return last + count * step
