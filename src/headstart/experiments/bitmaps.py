"""Zhang's two experiments, on a simulated reconstruction of the bitmap tasks."""

import pandas as pd

import headstart as hs
from headstart.experiments import figures
from headstart.experiments.outcome import Claim, Outcome, positive
from headstart.progress import tracked

_TRAINING_ROWS = 200


def bitmap_one(seed: int, quick: bool) -> Outcome:
    trials = _run({"with T0": ["T0"], "with T1": ["T1"]}, seed, quick)
    claims = [
        _above(trials, "with T0", "alone", "0.026, p = 0.000"),
        _above(trials, "with T1", "alone", "0.009, p = 0.066"),
        _above(trials, "with T0", "with T1", "0.017"),
    ]
    return _outcome(trials, [0.762, 0.788, 0.771], claims)


def bitmap_all(seed: int, quick: bool) -> Outcome:
    trials = _run({"with T0": ["T0"], "with all": ["T0", "T1", "T2"]}, seed, quick)
    claims = [
        _above(trials, "with all", "alone", "0.038, p = 0.000"),
        _above(trials, "with all", "with T0", "0.004, p = 0.162"),
    ]
    return _outcome(trials, [0.762, 0.796, 0.800], claims)


def summarise_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """The last rows of the paper's tables. The interval is the normal one, as there."""
    p_values = trials.apply(hs.evaluation.paired_t_test, worse=trials["alone"])
    rows = {"mean": trials.mean(), "sd": trials.std(), "interval": 1.96 * trials.sem()}
    return pd.DataFrame(rows | {"p against alone": p_values}).T


def _run(sources: dict[str, list[str]], seed: int, quick: bool) -> pd.DataFrame:
    """Each trial's accuracy, with the paper's k, threshold and unsmoothed votes."""
    plain = hs.TargetOnly("task", model="knn", n_neighbors=3, smoothing=0)
    virtual = hs.VirtualInstanceKNN("task", n_neighbors=3, threshold=0.001, smoothing=0)
    rows = []
    for trial in tracked(range(3 if quick else 10), "Trials"):
        table = hs.datasets.make_bitmaps(random_state=10 * seed + trial)
        X, y = table.drop(columns="label"), table["label"]
        target = table.index[table["task"] == "T3"]
        known, test, row = target[:_TRAINING_ROWS], target[_TRAINING_ROWS:], {}
        for name, tasks in {"alone": ["T0"], **sources}.items():
            model, chosen = plain if name == "alone" else virtual, X["task"].isin(tasks)
            model.fit(X[chosen], y[chosen]).adapt(X.loc[known], y[known])
            row[name] = model.score(X.loc[test], y[test])
        rows.append(row)
    return pd.DataFrame(rows, index=range(1, len(rows) + 1))


def _above(trials: pd.DataFrame, upper: str, lower: str, paper: str) -> Claim:
    lead = (trials[upper] - trials[lower]).mean()
    p_value = hs.evaluation.paired_t_test(trials[upper], trials[lower])
    return positive(f"T3 {upper} is above T3 {lower} (our p = {p_value:.3f})", lead, paper)


def _outcome(trials: pd.DataFrame, paper: list[float], claims: list[Claim]) -> Outcome:
    summary = summarise_trials(trials)
    summary.loc["paper's mean"] = paper
    table = pd.concat([trials, summary]).rename_axis("trial").reset_index()
    return Outcome(table, figures.trial_means(trials, summary, paper), claims)
