"""The `explain` command."""

import json
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import headstart as hs
from headstart.cli.hints import task_hint
from headstart.cli.inputs import load, protect
from headstart.cli.outputs import check_picture, write_picture
from headstart.cli.printing import note, print_table
from headstart.core.advice.adviser import Adviser
from headstart.core.estimator import label_counts
from headstart.core.model import no_labels_error
from headstart.core.regressor import FewShotRegressor
from headstart.encoding.cells.texts import spell
from headstart.errors import InputError, listing

_NEEDS = {"reference": "contrasts", "positive": "tasks", "plot": "tasks"}
_RELATED = 3


def explain(args: Namespace) -> None:
    _check_options(args)
    model: Any = load(args)
    if args.task is not None and not label_counts(model, spell(args.task)).any():
        hint = task_hint(model, args.task)
        raise no_labels_error([args.task], hint)
    name = "contrasts" if args.contrasts else "tasks" if args.tasks else "effects"
    if name != "effects" and not hasattr(model, name.replace("tasks", "compare_tasks")):
        raise InputError(f"--{name} needs a model of --method transfer.")
    table = {"effects": _effects, "contrasts": _contrasts, "tasks": _tasks}[name](model, args)
    about = {} if args.task is None else _about(model, args.task)
    if args.json:
        return print(json.dumps({**about, name: _records(table)}, indent=1, default=str))
    print_table(table)
    if "spread_low" in table and table["spread_low"].notna().any():
        note("The sources clearly differ in an effect only if its spread_low is above 0.")
    if about.get("related"):
        note(f"Most related sources: {listing(about['related'])}.")
    if "novelty" in about:
        note(f"Probability that this task is unlike all the sources: {about['novelty']:.1%}.")


def _check_options(args: Namespace) -> None:
    for option, needed in _NEEDS.items():
        if getattr(args, option) is not None and not getattr(args, needed):
            raise InputError(f"--{option} needs --{needed}.")
    if args.tasks and args.task is not None:
        raise InputError("--tasks shows every task, so leave out TASK.")
    check_picture(args.plot)
    protect(args.plot, [args.model])


def _effects(model: Any, args: Namespace) -> pd.DataFrame:
    table = model.explain(args.task)
    return table.filter(regex="^(?!own)") if args.task is None else table


def _contrasts(model: Any, args: Namespace) -> pd.DataFrame:
    reference = {}
    for text in args.reference or []:
        column, equals, level = text.partition("=")
        if not equals:
            raise InputError(f"--reference takes COL=LEVEL, such as colour=red, not {text!r}.")
        reference[column] = level
    return model.contrasts(args.task, reference=reference)


def _tasks(model: Any, args: Namespace) -> pd.DataFrame:
    if args.positive is not None and isinstance(model, FewShotRegressor):
        raise InputError("This model predicts a number, so --positive does not apply.")
    table = model.compare_tasks(**({} if args.positive is None else {"positive": args.positive}))
    if args.plot is not None:
        write_picture(hs.plot_tasks(table), args.plot)
    return table


def _about(model: Any, task: str) -> dict[str, Any]:
    about: dict[str, Any] = {"task": task}
    if isinstance(model, Adviser):
        about["related"] = model.related(task)["source"][:_RELATED].tolist()
    if hasattr(model, "novelty"):
        about["novelty"] = model.novelty(task)["novelty"].item()
    return about


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """pandas' own JSON would round a small effect to zero. JSON has no infinity."""
    known = table.notna() & ~table.isin([np.inf, -np.inf])
    return table.astype(object).where(known, None).to_dict("records")
