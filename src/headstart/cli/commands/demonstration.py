"""The `demo` command."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

import headstart as hs
from headstart.cli.commands.evaluating import print_result
from headstart.cli.inputs import protect
from headstart.cli.printing import print_table, print_text
from headstart.datasets import make_meetings

_SHOWN_REQUESTS = 5


def demo(args: Namespace) -> None:
    protect(args.report)
    meetings = make_meetings(args.seed)
    X, y = meetings.drop(columns=["group", "accepted"]), meetings["accepted"]
    print_text(
        f"Simulated data: {X['person'].nunique()} people accept or decline {len(X):,} meeting "
        "requests. Each is held out and treated as new.\n"
    )
    model = hs.TransferClassifier("person", effort="medium", random_state=args.seed)
    result = hs.evaluate(
        X, y, "person", methods=[model, "learned-prior"], folds=3, draws=5, n_jobs=args.jobs
    )
    print_result(result)
    _one_newcomer(model.set_params(n_jobs=args.jobs), X, y)
    simulated = {"note": "The data are simulated: these people and meetings are not real."}
    replace(result, facts=result.facts | simulated).to_html(args.report)
    print_text(f"\nThe full report is in {args.report}.")


def _one_newcomer(model: "hs.TransferClassifier", X: pd.DataFrame, y: pd.Series) -> None:
    name = X["person"].iloc[-1]
    new = X["person"] == name
    model.fit(X[~new], y[~new])
    own, answers = X[new], y[new]
    later, truth = own[32:], answers[32:].to_numpy()
    rows, done = [], 0
    for labels in (0, 2, 8, 32):
        model.adapt(own[done:labels], answers[done:labels])
        p_yes = model.predict_proba(later)[:, 1]
        right = np.where(truth == "yes", p_yes, 1 - p_yes)
        shown = [f"{p:.0%}" for p in p_yes[:_SHOWN_REQUESTS]]
        rows.append([labels, -np.log(right).mean(), f"{(right > 0.5).mean():.0%}", *shown])
        done = labels
    requests = [f"#{n + 1} ({answer})" for n, answer in enumerate(truth[:_SHOWN_REQUESTS])]
    print_text(
        f"\nOne new person, {name}, as their labels arrive: scores on {len(later)} other requests, "
        "and the probability that they accept a few of those (with their answer).\n"
    )
    print_table(pd.DataFrame(rows, columns=["labels", "log loss", "right", *requests]))
