"""Tables with nothing to find, or little to go on, must not get a confident verdict."""

import warnings

import numpy as np
import pandas as pd
import pytest
from simulated import people
from simulated_columns import films
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier

import headstart as hs
from headstart.evaluation.kinds.rare import rank_bins, ranking_curves

QUICK = {"task": "person", "methods": "learned-prior", "shots": [8], "draws": 2, "folds": 2}


def noise(tasks=20, rows=50, rate=0.5):
    X, _ = people(tasks, rows)
    return X, pd.Series(np.random.default_rng(1).random(len(X)) < rate, name="buys")


def test_copies_never_sit_on_both_sides_of_a_split():
    X, y = noise()
    rows, parted = np.r_[X.index, X.index[::10]], []

    class Spy(hs.LearnedPriorLogistic):
        def adapt(self, X, y):
            self.labelled = set(zip(X.person, X.price, strict=True))
            return super().adapt(X, y)

        def predict_proba(self, X):
            parted.append(self.labelled & set(zip(X.person, X.price, strict=True)))
            return super().predict_proba(X)

    settings = QUICK | {"methods": Spy(None), "shots": [32]}
    result = hs.evaluate(X.take(rows), y.take(rows), **settings)
    assert parted == [set(), set()]
    assert (result.facts["copies"], result.conclusion) == (100, "no-gain")


def test_repeats_are_normal_among_a_few_categories():
    X, y = people(6, 30)
    assert hs.evaluate(X[["person", "colour", "weekend"]], y, **QUICK).facts["copies"] == 0


def test_a_rare_outcome_is_measured_against_the_strongest_baseline():
    result = hs.evaluate(*noise(24, rate=0.04), **QUICK | {"shots": [0, 8, 32]})
    summary = result.summary.set_index("method")
    own = summary.loc["learned-prior"]
    assert own.log_loss < 0.8 * summary.log_loss["target-only"]
    assert result.conclusion == "no-gain"
    assert result.facts["baseline"] in ("majority", "pooled")
    assert own.labels_saved <= 0
    assert own.helped <= 3 / 24  # chance gives more than 3 about once in 400 times
    assert f"{result.facts['tested_cases']} of them with the rare outcome" in result.verdict
    assert summary.lift["majority"] == pytest.approx(1)


def test_ranking_measures_match_their_definitions():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=4000)
    cases, tasks = rng.random(4000) < 0.02 * np.exp(scores), np.arange(4000) % 20
    ranks = rank_bins(scores, cases, tasks, np.ones(4000)).assign(method="m", shots=0)
    found = ranking_curves(ranks, rng).iloc[0]
    top = cases[scores >= np.quantile(scores, 0.9)].mean() / cases.mean()
    # Ranks are binned in steps of 6%, and a bin is off by half of that at most.
    assert found.average_precision == pytest.approx(average_precision_score(cases, scores), 0.03)
    assert found.lift == pytest.approx(top, 0.03)


def test_the_verdict_says_how_many_labels_it_rests_on():
    X, y = people(20, 40)
    kept = (X.index % 40 < 6) | (X.index < 120)
    result = hs.evaluate(X[kept], y[kept], **QUICK | {"shots": None})
    assert result.facts["shots"] == [0, 2]
    assert "rests on 2 labels per task" in result.verdict
    assert "With more labels than that, the answer may differ." in result.verdict


def test_with_task_ids_shuffled_few_effects_are_said_to_differ():
    X, y = people(20, 40, spread=1.5)
    shuffled = X.assign(person=np.random.default_rng(0).permutation(X.person))
    real, null = ((hs.evaluate(each, y, **QUICK).effects.spread_low > 0) for each in (X, shuffled))
    assert null.sum() <= 2 < real.sum()  # of 7, each with a chance of one in twenty


def test_a_weight_of_zero_is_no_row():
    X, y = people(6)
    kept = X.index % 5 > 0
    weighted = hs.evaluate(X, y, sample_weight=1.0 * kept, **QUICK)
    pd.testing.assert_frame_equal(weighted.curves, hs.evaluate(X[kept], y[kept], **QUICK).curves)


def test_a_method_that_would_ignore_the_weights_is_refused():
    X, y = people(6)
    settings = QUICK | {"methods": KNeighborsClassifier()}
    with pytest.raises(hs.InputError, match="takes no weights"):
        hs.evaluate(X, y, sample_weight=1 + X.index % 2, **settings)


def test_what_methods_leave_out_is_said_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        hs.evaluate(*films(120, 4), **QUICK, n_jobs=2)
    (note,) = [str(each.message) for each in caught if "leaves out" in str(each.message)]
    assert all(name in note for name in ("learned-prior", "target-only", "pooled"))
