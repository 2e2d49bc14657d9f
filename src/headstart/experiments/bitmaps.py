"""Zhang's two experiments, on a simulated reconstruction of the bitmap tasks."""

import copy

import numpy as np
import pandas as pd

import headstart as hs
from headstart.experiments import figures
from headstart.experiments.outcome import Claim, Outcome, positive, significant
from headstart.progress import tracked

_TRAINING_ROWS = 200


def bitmap_one(seed: int, quick: bool) -> Outcome:
    trials, where = _run({"with T0": ["T0"], "with T1": ["T1"]}, seed, quick), "Zhang exp. 1"
    means, p_value = trials.mean(), hs.evaluation.paired_t_test(trials["with T0"], trials["alone"])
    weak, order = means["with T1"] - means["alone"], means["with T0"] - means["with T1"]
    claims = [
        significant("T0 helps: p", [p_value], where),
        positive("T1 helps: gain", weak, "0.009, not significant", where),
        positive("T0 helps more than T1: lead", order, "0.017, not tested", where),
    ]
    return _outcome(trials, [0.762, 0.788, 0.771], claims)


def bitmap_all(seed: int, quick: bool) -> Outcome:
    trials = _run({"with T0": ["T0"], "with all": ["T0", "T1", "T2"]}, seed, quick)
    p_value = hs.evaluation.paired_t_test(trials["with all"], trials["alone"])
    lead, where = (trials["with all"] - trials["with T0"]).mean(), "Zhang exp. 2"
    claims = [
        significant("All three sources help: p", [p_value], where),
        positive("All three help more than T0: lead", lead, "0.004, not significant", where),
    ]
    return _outcome(trials, [0.762, 0.796, 0.800], claims)


def summarise_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """The last rows of the paper's tables. The interval is the normal one, as there."""
    p_values = trials.apply(hs.evaluation.paired_t_test, worse=trials["alone"])
    rows = {"mean": trials.mean(), "sd": trials.std(), "interval": 1.96 * trials.sem()}
    return pd.DataFrame(rows | {"p against alone": p_values}).T


def _run(sources: dict[str, list[str]], seed: int, quick: bool) -> pd.DataFrame:
    """Each trial's accuracy, with the paper's k, threshold and unsmoothed votes."""
    table = hs.datasets.make_bitmaps(n_target=0, random_state=seed)
    X, y = table.drop(columns="label"), table["label"]
    models = {"alone": hs.TargetOnly("task", model="knn", n_neighbors=3, smoothing=0).fit(X, y)}
    for name, tasks in sources.items():
        virtual = hs.VirtualInstanceKNN("task", n_neighbors=3, threshold=0.001, smoothing=0)
        models[name] = virtual.fit(X[X["task"].isin(tasks)], y[X["task"].isin(tasks)])
    rows = []
    # The sources were learned beforehand, so a trial redraws only the target.
    draws = np.random.default_rng(seed).integers(2**32, size=3 if quick else 10).tolist()
    for draw in tracked(draws, "Trials"):
        target = hs.datasets.make_bitmaps(n_source=0, random_state=draw)
        X, y = target.drop(columns="label"), target["label"]
        known, test = slice(_TRAINING_ROWS), slice(_TRAINING_ROWS, None)
        adapted = (copy.deepcopy(model).adapt(X[known], y[known]) for model in models.values())
        rows.append([model.score(X[test], y[test]) for model in adapted])
    return pd.DataFrame(rows, range(1, len(rows) + 1), list(models))


def _outcome(trials: pd.DataFrame, paper: list[float], claims: list[Claim]) -> Outcome:
    summary = summarise_trials(trials)
    summary.loc["paper's mean"] = paper
    table = pd.concat([trials, summary]).rename_axis("trial").reset_index()
    return Outcome(table, figures.trial_means(trials, summary, paper), claims)
