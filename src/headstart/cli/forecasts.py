"""What `predict` adds for numbers in time: future rows, totals and a plot."""

from argparse import Namespace
from typing import Any

import pandas as pd

from headstart.cli.inputs import protect
from headstart.cli.outputs import check_picture, write_picture
from headstart.cli.printing import note
from headstart.core.estimator import schema_of
from headstart.core.future import history, times_of
from headstart.core.regressor import FewShotRegressor, mean_and_quantiles
from headstart.errors import InputError

_USUAL_LEVEL = 0.9


def check_options(args: Namespace) -> None:
    if (args.ahead is None) == (not args.data):
        raise InputError(
            "Give either DATA, the rows to predict, or --ahead N to make the next ones."
        )
    if args.total_by is not None and (args.quantiles or args.reasons):
        raise InputError("--total-by writes totals, which have no --quantiles or --reasons.")
    check_picture(args.plot)
    protect(args.plot, [*args.data, args.model])


def require_numbers(args: Namespace, model: Any) -> None:
    for option, value in (("--total-by", args.total_by), ("--plot", args.plot)):
        if value is not None and not isinstance(model, FewShotRegressor):
            raise InputError(f"{option} is for numbers, but this model predicts classes.")
    if args.plot is not None and schema_of(model).order is None:
        raise InputError("--plot draws forecasts, so it needs a model fitted with --order.")


def totals(args: Namespace, model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    level = args.interval or _USUAL_LEVEL
    found = model.predict_total(rows, args.total_by, level)
    names = [
        args.prefix + name
        for name in ("prediction", f"low_{100 * level:g}", f"high_{100 * level:g}")
    ]
    if clashes := set(names).intersection(args.total_by):
        raise InputError(f"--total-by names {clashes.pop()!r}. Rename the totals with --prefix.")
    return found.set_axis([*found.columns[:-3], *names], axis="columns")


def plot(args: Namespace, model: Any, rows: pd.DataFrame) -> None:
    from headstart.report.plots_forecast import MOST_TASKS, forecast_panels  # slow to import

    schema, level, past = schema_of(model), args.interval or _USUAL_LEVEL, history(model)
    if schema.order not in rows or not len(rows):
        raise InputError(f"--plot needs rows with a time in column {schema.order!r}.")

    def placed(table: pd.DataFrame) -> pd.DataFrame:
        tasks = schema.tasks(table)
        return pd.DataFrame({"task": tasks.distinct[tasks.codes], "time": times_of(model, table)})

    future, outcome = placed(rows), model._state.outcome
    future[["mean", "low", "high"]] = mean_and_quantiles(
        model, rows, [(1 - level) / 2, (1 + level) / 2]
    )
    label = next(
        name
        for name in past
        if name not in schema.names and name.rstrip("_") == (outcome.name or "y").rstrip("_")
    )
    known = placed(past).assign(value=outcome.encode(past[label]))
    write_picture(forecast_panels(known, future, label, level), args.plot)
    if (tasks := future["task"].nunique()) > MOST_TASKS:
        note(f"note: The plot shows the first {MOST_TASKS} of {tasks:,} tasks.")
