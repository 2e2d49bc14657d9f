"""Findings for the report's tests."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from simulated import people

import headstart as hs

AWKWARD = ["<script>", "$x_1$", "_x", "東京"]
LONG = "a_name_that_goes_on_" * 12 + "end"


@functools.cache
def evaluated(classes=("no", "yes")):
    """Awkward names for tasks and columns, and one task too small to score."""
    X, y = people(tasks=7, rows=20, classes=classes)
    X["person"] = X.person.replace({f"p{i}": name for i, name in enumerate([*AWKWARD, LONG])})
    X = X.rename(columns=dict(zip(X.columns[1:], AWKWARD, strict=True)))
    return hs.evaluate(X[:-19], y[:-19], task="person", methods=["learned-prior"], folds=2, draws=2)


@functools.cache
def evaluated_number():
    """Skewed amounts, with awkward names for tasks and columns."""
    X, _ = people(tasks=7, rows=20)
    rng = np.random.default_rng(0)
    logs = rng.normal(size=7).repeat(20) - X.price / 20 + rng.normal(0, 0.3, len(X))
    X["person"] = X.person.replace({f"p{i}": name for i, name in enumerate([*AWKWARD, LONG])})
    X = X.rename(columns=dict(zip(X.columns[1:], AWKWARD, strict=True)))
    methods = [hs.TransferRegressor(None, effort="linear")]
    return hs.evaluate(X, 1e6 * np.exp(logs), "person", methods=methods, folds=2, draws=2)


@functools.cache
def evaluated_rare():
    """About one row in twenty has the class with an awkward name."""
    X, _ = people(tasks=10, rows=60)
    cases = np.random.default_rng(0).random(len(X)) < expit((X.price - 50) / 7 - 3.8)
    X["person"] = X.person.replace({f"p{i}": name for i, name in enumerate(AWKWARD)})
    y, methods = np.where(cases, AWKWARD[0], "usual"), ["learned-prior"]
    return hs.evaluate(X, y, "person", methods=methods, shots=[0, 2, 8], folds=2, draws=1)


def with_methods(findings, names):
    """The best method's figures again under each name."""

    def repeated(frame):
        best = frame[frame.method == findings.best]
        return pd.concat([frame, *(best.assign(method=name) for name in names)], ignore_index=True)

    frames = ("summary", "curves", "outcomes", "calibration")
    return replace(findings, **{frame: repeated(getattr(findings, frame)) for frame in frames})


def with_tasks(findings, count):
    """`count` tasks, of which t0 is the most hurt."""
    tasks, gain = [f"t{number}" for number in range(count)], np.linspace(-0.3, 0.6, count)
    outcomes = pd.DataFrame({"task": tasks, "method": findings.best, "gain": gain}).assign(
        gain_low=gain - 0.1,
        gain_high=gain + 0.1,
        outcome=np.select([gain > 0.1, gain < -0.1], ["helped", "hurt"], "undecided"),
    )
    x, y = np.random.default_rng(0).normal(size=(2, count))
    return replace(
        findings,
        outcomes=outcomes,
        task_map=pd.DataFrame({"task": tasks, "x": x, "y": y, "group": (x > 0).astype(int)}),
        skipped=pd.DataFrame({"task": [f"small {task}" for task in tasks], "rows": 1}),
        facts={**findings.facts, "tasks": 2 * count, "scored_tasks": count},
    )
