"""The `evaluate` command."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pandas as pd

import headstart as hs
from headstart.cli.inputs import overrides, protect, read_tasks, stated_outcome
from headstart.cli.outcomes import settle_outcome
from headstart.cli.printing import note, print_table, print_text
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.cells.values import parse_numbers
from headstart.errors import InputError, counted
from headstart.evaluation.kinds.choice import choose_kind
from headstart.evaluation.kinds.kind import Kind
from headstart.evaluation.kinds.numbers import NumberKind
from headstart.evaluation.predictors import named_methods
from headstart.methods.registry import REGRESSORS, regressor_class
from headstart.outcomes.outcome import ROLES
from headstart.report.findings import wording_of
from headstart.report.formatting import loss_digits

_HORIZONS = 1, 2, 3, 4, 6, 8, 12, 24
_FORMATS = {"coverage": "{:.0%}", "average_precision": "{:.1%}", "lift": "{:.1f}"}


def evaluate(args: Namespace) -> None:
    protect(args.report, args.data)
    if args.effort is not None and "transfer" not in (args.method or ["transfer"]):
        raise InputError("--effort is a setting of --method transfer only.")
    if args.text_encoder is not None and "transfer" not in (args.method or ["transfer"]):
        raise InputError("--text-encoder is a setting of --method transfer only.")
    if args.open_columns and "transfer" not in (args.method or ["transfer"]):
        raise InputError("--open-columns is a setting of --method transfer only.")
    if args.order is not None and args.order in (args.weight, args.label):
        raise InputError(f"{args.order!r} is the label or the weight, so it cannot be the --order.")
    settle_outcome(args, args.method or [])
    outcome: Any = stated_outcome(args)
    X, y, task = read_tasks(args)
    weights = None if args.weight is None else X.pop(args.weight)
    kind = choose_kind(outcome, y if weights is None else y[weights != 0])
    if outcome is None:
        _note_outcome(kind, y)
    result = hs.evaluate(
        X,
        y,
        task,
        outcome=outcome,
        sample_weight=weights,
        methods=_methods(args, kind),
        shots=args.shots,
        folds=args.folds,
        draws=args.draws,
        order=args.order,
        design=args.design,
        **overrides(args),
        text_encoder=args.text_encoder,
        open_columns=args.open_columns,
        **{name: getattr(args, name) for name in (*ROLES, "groups", "hold_out")},
        random_state=args.seed,
        n_jobs=args.jobs,
    )
    if len(result.skipped):
        why = "too small" if args.order is None else "too small or too early"
        note(f"note: {counted(len(result.skipped), 'task')} {why} to score served as sources.")
    if copies := cast(int, result.facts["copies"]):
        note(f"note: {counted(copies, 'repeated row')} did not count in held-out tasks.")
    if args.json:
        print(result.to_json())
    else:
        print_result(result)
    if args.report:
        result.to_html(args.report)
        note(f"Wrote {args.report}.")


def _methods(args: Namespace, kind: type[Kind]) -> dict[str, Any]:
    """The baselines share a stated likelihood, so that the comparison is fair."""
    methods = named_methods(args.method or (["transfer"] if args.choice else kind.default_methods))
    if args.likelihood is not None:
        for name in REGRESSORS:
            methods[name] = regressor_class(name)(None, likelihood=args.likelihood)
    if args.effort is not None:
        given = {name: getattr(args, name) for name in ("effort", "likelihood")}
        settings = {name: value for name, value in given.items() if value}
        methods["transfer"] = kind.estimator_class("transfer")(None, **settings)
    return methods


def _note_outcome(kind: type[Kind], labels: pd.Series) -> None:
    """Before the wait, since the user may want the other reading."""
    values = as_texts(labels).distinct
    if kind is NumberKind:
        note("note: The label is read as a number. To change that, use --outcome classes.")
    elif len(values) > 2 and np.isfinite(parse_numbers(values)).all():
        note(
            f"note: The label is read as {len(values):,} classes. "
            "To predict it as a number, use --outcome number."
        )


def print_result(result: "hs.Evaluation") -> None:
    wording, digits = wording_of(result), loss_digits(result)
    losses = result.curves.pivot(index="method", columns="shots", values=wording.loss)
    summary = result.summary.set_index("method")
    in_units = f"{{:.{digits}f}}".format
    table = losses.loc[summary.index].rename(columns=str).map(in_units)
    for measure in wording.printed:
        shown = _FORMATS[measure].format if measure in _FORMATS else in_units
        heading = measure.removeprefix("average_")  # the table is wide already
        table[heading] = summary[measure].map(shown, na_action="ignore").fillna("")
    bound = summary["saved_at_least"].map({True: "+", False: ""})
    table["saved"] = summary["labels_saved"].round().astype(int).astype(str) + bound
    for outcome in ("helped", "hurt"):
        table[outcome] = summary[outcome].map("{:.0%}".format, na_action="ignore").fillna("")
    print_text(f"{result.verdict}\n")
    print_table(table.reset_index())
    legend = [
        f"Columns with a number hold {wording.loss_name} with that many labels: lower is better.",
        *wording.printed.values(),
        "Labels saved are against the best that any baseline reaches, and tasks helped and hurt "
        f"against the strongest, {result.facts['baseline']}.",
    ]
    print_text("\n" + " ".join(legend))
    if not result.horizons.empty:
        _print_horizons(result, in_units)


def _print_horizons(result: "hs.Evaluation", in_units: Callable[[float], str]) -> None:
    wording, rival = wording_of(result), str(result.facts["baseline"])
    rows = result.horizons[result.horizons["horizon"].isin(_HORIZONS)].set_index(
        ["method", "horizon"]
    )
    shown = {name: rows.loc[name][wording.loss].map(in_units) for name in (result.best, rival)}
    if "coverage" in rows:
        shown["coverage"] = rows.loc[result.best]["coverage"].map(_FORMATS["coverage"].format)
    print_text(f"\nThe {wording.loss_name} by steps ahead, beside the strongest baseline's:\n")
    print_table(pd.DataFrame(shown).T.rename(columns=str).reset_index(names="steps"))
