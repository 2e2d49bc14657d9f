"""Do the intervals of `explain`, `contrasts` and `compare_tasks` hold, and what do they cost?

python benchmarks/explaining.py simulated [REPEATS [CASE...]]
python benchmarks/explaining.py real [REPEATS [TABLE...]]
"""

import cProfile
import pstats
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax

import headstart as hs

REACH = ndtri(0.95)
NUMBERS, DESCRIBING, COLOURS = ["a", "b", "c", "d"], ["age", "size"], ["blue", "green", "red"]

REAL = ["verbagg", "contraception", "star", "rail_choice", "immunisation", "poverty_views"]
REAL += ["exam_scores", "milk_protein", "fruit_counts", "soup_ratings"]


class Case(NamedTuple):
    """`classes` is 0 for a number. `slopes` is how much tasks' own slopes vary, on a and b.

    `drift` is how far each task's level and its slope on c wander from its first row to its last.
    """

    classes: int
    tasks: int
    rows: int
    slopes: float = 0.4
    intercept: float = 0.0
    effort: str = "linear"
    drift: float = 0.0


CASES = {
    "two classes": Case(2, 40, 40),
    "two classes, equal slopes": Case(2, 40, 40, slopes=0),
    "two classes, 10 tasks": Case(2, 10, 150),
    "two classes, 8 rows each": Case(2, 200, 8),
    "rare class": Case(2, 40, 120, intercept=-3.5),
    "three classes": Case(3, 40, 40),
    "two classes, full effort": Case(2, 40, 40, effort="full"),
    "two classes, drifting": Case(2, 30, 80, drift=1.0),
    "number": Case(0, 40, 20),
    "number, equal slopes": Case(0, 40, 20, slopes=0),
    "number, 10 tasks": Case(0, 10, 60),
    "number, full effort": Case(0, 40, 20, effort="full"),
}


def simulate(case, rng):
    """A mixed model's rows, its effects and their spreads as `explain` lists them, and means."""
    scores, task = case.classes if case.classes > 2 else 1, np.arange(case.tasks).repeat(case.rows)
    X = pd.DataFrame(rng.normal(size=(len(task), 4)), columns=NUMBERS)
    X[DESCRIBING] = rng.normal(size=(case.tasks, 2))[task]
    colour = rng.choice(3, len(task), p=[0.5, 0.3, 0.2])
    matrix = np.column_stack([np.ones(len(task)), X, np.eye(3)[colour]])
    shared = rng.normal(0, 0.4, (10, scores))
    shared[0], shared[7:] = case.intercept, shared[7:] - shared[7:].mean(axis=0)
    spreads = np.r_[0.7, case.slopes, case.slopes, np.zeros(7)]
    own = shared + spreads[:, None] * rng.normal(size=(case.tasks, 10, scores))
    score = np.einsum("nd,ndk->nk", matrix, own[task])
    if case.drift:
        steps = rng.normal(0, case.drift / case.rows**0.5, (2, case.tasks, case.rows))
        level, slope = steps.cumsum(axis=2).reshape(2, -1)
        score += (level + slope * X.c.to_numpy())[:, None]
        X["day"] = np.tile(np.arange(case.rows), case.tasks)
    if case.classes:
        score = np.pad(score, ((0, 0), (case.classes - scores, 0)))
        y, means = (score + rng.gumbel(size=score.shape)).argmax(axis=1), softmax(score, 1)[:, 1]
    else:
        y, means = score[:, 0] + rng.normal(size=len(task)), score[:, 0]
    shared[0] += matrix[:, 1:].mean(axis=0) @ shared[1:]  # the intercept is at the average row
    if scores > 1:
        shared, spreads = shared - shared.mean(axis=1)[:, None], spreads * (1 - 1 / scores) ** 0.5
    truth = pd.DataFrame({"shared": shared.T.ravel(), "spread": np.tile(spreads, scores)})
    X = X.assign(colour=np.array(COLOURS)[colour], task=task)
    return X, y, truth, pd.Series(means).groupby(task.astype(str)).mean()


def fitted(case, X, y):
    """The model, its effects, and its tasks against expectation."""
    settings = {"task": "task", "effort": case.effort, "random_state": 0}
    if case.classes:
        model = hs.TransferClassifier(**settings, order="day" if case.drift else None).fit(X, y)
        effects = model.explain().query("feature != 'day'").reset_index(drop=True)
        return model, effects, model.compare_tasks(positive=1)
    model = hs.TransferRegressor(**settings, likelihood="normal").fit(X, y)
    return model, model.explain()[:-1], model.compare_tasks()


def trial(case, seed):
    """Shares of 90% intervals that cover, and of claims made, on one table."""
    X, y, truth, means = simulate(case, rng := np.random.default_rng(seed))
    model, effects, tasks = fitted(case, X, y)
    covered = abs(effects.shared - truth.shared) < REACH * effects.shared_sd
    describing, varies = effects.feature.isin(DESCRIBING), truth.spread > 0
    spanned = truth.spread.between(effects.spread_low, effects.spread_high)
    true = truth.shared.to_numpy().reshape(-1, 10)[:, 8:] - truth.shared.to_numpy()[7::10, None]
    true = (true[1:] - true[0] if case.classes > 2 else true).ravel()
    true = np.exp(true) if case.classes else true
    contrasts = model.contrasts(reference={"colour": "blue"}).query("feature == 'colour'")
    gaps = means[tasks.task].to_numpy() - tasks.expected
    _, null, null_tasks = fitted(case, X.assign(task=rng.permutation(X.task)), y)
    found = {
        "shared": covered[~describing].mean(),
        "describing": covered[describing].mean(),
        "contrasts": ((contrasts.shared_low < true) & (true < contrasts.shared_high)).mean(),
        "spreads": spanned[varies].mean(),
        "tasks": gaps.between(tasks.low, tasks.high).mean(),
        "found": (effects.spread_low[varies] > 0).mean(),
        "false": (effects.spread_low[~varies].dropna() > 0).mean(),
        "shuffled": (null.spread_low.dropna() > 0).mean(),
        "shuffled tasks": (null_tasks.standing != "unclear").mean(),
    }
    if case.drift:  # a task then has no one effect, so spreads have no true value
        found |= dict.fromkeys(["spreads", "found", "false"], np.nan)
    return found


def measure(case, repeats):
    return pd.DataFrame([trial(case, seed) for seed in range(repeats)])


def real_trial(kind, table, seed):
    """With task ids shuffled. `time` is the share of a default fit that the intervals take."""
    X = table.drop(columns="y").assign(task=np.random.default_rng(seed).permutation(table.task))
    model = kind("task", random_state=0)
    (profile := cProfile.Profile()).runcall(model.fit, X, table.y)
    times = pstats.Stats(profile)
    spent = sum(
        figures[3]
        for (path, _, name), figures in times.stats.items()
        if path.endswith("uncertainty.py") and name == "learn"
    )
    tasks = model.compare_tasks(
        **({"positive": table.y.iloc[0]} if hasattr(model, "classes_") else {})
    )
    return {
        "shuffled": (model.explain().spread_low.dropna() > 0).mean(),
        "shuffled tasks": (tasks.standing != "unclear").mean(),
        "time": spent / times.total_tt,
    }


def real(repeats, names):
    import number_tables
    import real_tables

    tables = {name: (hs.TransferClassifier, build) for name, build in real_tables.TABLES.items()}
    tables |= {
        name: (hs.TransferRegressor, build) for name, build in number_tables.NUMBER_TABLES.items()
    }
    for name in names or REAL:
        kind, table = tables[name][0], tables[name][1]()
        real_trial(kind, table, 0)  # the first fit loads the kernels, so it is not counted
        yield name, pd.DataFrame([real_trial(kind, table, seed) for seed in range(repeats)])


def simulated(repeats, names):
    return ((name, measure(CASES[name], repeats)) for name in names or CASES)


if __name__ == "__main__":
    study, repeats = {"simulated": (simulated, 100), "real": (real, 5)}[sys.argv[1]]
    print("In percent, with standard errors")
    for name, trials in study(int(sys.argv[2]) if sys.argv[2:] else repeats, sys.argv[3:]):
        figures = (f"{key} {100 * x.mean():.1f} ({100 * x.sem():.1f})" for key, x in trials.items())
        print(f"{name}: {', '.join(figures)}", flush=True)
