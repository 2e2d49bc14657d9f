"""Run an experiment by name, on simulated data or on the user's table."""

import warnings

import pandas as pd

import headstart as hs
from headstart.experiments import bitmaps, ensembles, finding_sources, single_sources
from headstart.experiments.outcome import Outcome
from headstart.experiments.trials import prepare

UserTable = tuple[pd.DataFrame, pd.Series, str]


def run(name: str, seed: int, quick: bool, table: UserTable | None = None) -> Outcome:
    with warnings.catch_warnings():
        # Fitted on one task, every column that describes tasks is constant.
        warnings.simplefilter("ignore", hs.DataWarning)
        if name.startswith("bitmap"):
            return (bitmaps.bitmap_one if name == "bitmap-one" else bitmaps.bitmap_all)(seed, quick)
        if name == "domains":
            return _domains(seed, quick)
        X, y, task = table or _as_table(hs.datasets.make_meetings(seed))
        if name == "ensemble":
            return ensembles.ensemble(prepare(X, y, task, seed, quick))
        trials = prepare(X, y, task, seed, quick, single_sources.MOST_TASKS)
        if name == "find-source":
            return finding_sources.find_source(trials)
        return (single_sources.pairs if name == "pairs" else single_sources.best_source)(trials)


def _domains(seed: int, quick: bool) -> Outcome:
    meetings = hs.datasets.make_meetings(seed)
    people = meetings.drop_duplicates("person").groupby("group").head(2 if quick else 99)
    trials = prepare(*_as_table(meetings[meetings["person"].isin(people["person"])]), seed, quick)
    groups = people.groupby("group")["person"]
    return ensembles.domains(trials, {name: [f"task {n}" for n in ids] for name, ids in groups})


def _as_table(meetings: pd.DataFrame) -> UserTable:
    """The paper gives each step of importance an indicator, and keeps thermometers for spans."""
    X = meetings.drop(columns=["group", "accepted"])
    scales = ["urgency", "topic_importance", "conflict_importance"]
    X = X.assign(**{name: X[name].cat.as_unordered() for name in scales})
    return X, meetings["accepted"], "person"
