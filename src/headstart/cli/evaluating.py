"""The `evaluate` command."""

from argparse import Namespace
from typing import Any

import headstart as hs
from headstart.cli.inputs import overrides, protect, read_tasks
from headstart.cli.printing import note, print_table, print_text
from headstart.errors import InputError, counted
from headstart.evaluation.predictors import DEFAULT_METHODS


def evaluate(args: Namespace) -> None:
    protect(args.report, args.data)
    methods = _methods(args)
    X, y, task = read_tasks(args)
    result = hs.evaluate(
        X,
        y,
        task,
        methods=methods,
        shots=args.shots,
        folds=args.folds,
        draws=args.draws,
        order=args.order,
        design=args.design,
        **overrides(args),
        random_state=args.seed,
        n_jobs=args.jobs,
    )
    if len(result.skipped):
        note(f"note: {counted(len(result.skipped), 'task')} too small to score served as sources.")
    if args.json:
        print(result.to_json())
    else:
        print_result(result)
    if args.report:
        result.to_html(args.report)
        note(f"Wrote {args.report}.")


def _methods(args: Namespace) -> list[Any]:
    names = list(args.method or DEFAULT_METHODS)
    if args.effort is None:
        return names
    if "transfer" not in names:
        raise InputError("--effort is a setting of --method transfer only.")
    model = hs.TransferClassifier(None, effort=args.effort)
    return [model if name == "transfer" else name for name in names]


def print_result(result: "hs.Evaluation") -> None:
    losses = result.curves.pivot(index="method", columns="shots", values="log_loss")
    summary = result.summary.set_index("method")
    table = losses.loc[summary.index].rename(columns=str)
    bound = summary["saved_at_least"].map({True: "+", False: ""})
    table["saved"] = summary["labels_saved"].round().astype(int).astype(str) + bound
    for outcome in ("helped", "hurt"):
        table[outcome] = summary[outcome].map("{:.0%}".format, na_action="ignore").fillna("")
    print_text(f"{result.verdict}\n")
    print_table(table.reset_index())
    print_text(
        "\nColumns with a number hold log loss with that many labels: lower is better. Labels "
        "saved, and tasks helped and hurt, are against target-only."
    )
