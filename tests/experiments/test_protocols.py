from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import headstart as hs
from headstart.experiments.flat import flat_scores, merged_fits
from headstart.experiments.outcome import significant
from headstart.experiments.single_sources import compare
from headstart.experiments.trials import prepare


def test_one_weak_test_fails_a_claim_of_significance():
    assert significant("", [0.001, 0.049]).holds
    assert not significant("", [0.001, 0.14]).holds
    assert not significant("", [0.001, np.nan]).holds


def test_flat_is_the_fit_on_the_merged_rows():
    rng = np.random.default_rng(0)
    X, own_X = rng.integers(2, size=(600, 6)) * 1.0, rng.integers(2, size=(3, 8, 6)) * 1.0
    X[:, -1] = 0  # a value that only the target shows
    y, own_y = X[:, 0] + rng.normal(size=600) > 0.5, own_X[..., -1] > 0
    peer = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-10)
    for place, weights in enumerate(merged_fits(X, y, own_X, own_y, np.zeros(6))):
        peer.fit(np.vstack([X, own_X[place]]), np.r_[y, own_y[place]])
        assert_allclose(weights, peer.coef_[0], atol=1e-4)


def test_flat_codes_the_meetings_as_the_library_does():
    """On so few rows `Pooled` is exact too."""
    meetings = hs.datasets.make_meetings().drop(columns="group")
    trials = prepare(meetings.drop(columns="accepted"), meetings["accepted"], "person", 0, True)
    target, *sources = trials.targets
    pooled = trials.fit(partial(hs.Pooled, fit_intercept=False), sources)
    assert flat_scores(trials, sources, [target]).equals(trials.score(pooled, [target]))


@pytest.mark.parametrize(("lead", "expected"), [(0, "ties"), (1, "wins"), (-1, "loses")])
def test_pairs_are_decided_only_where_methods_differ(lead, expected):
    rng, tasks = np.random.default_rng(0), 40
    sets, rows = np.divmod(np.arange(tasks * 3 * 100), 100)
    design = pd.DataFrame({"task": sets // 3, "shots": 2, "set": sets, "row": rows})
    ours, theirs = (rng.normal(mean, size=len(design)) for mean in (lead, 0))
    ours, theirs = (design.assign(log_odds=each, right=each > 0) for each in (ours, theirs))
    verdicts = pd.DataFrame(compare(ours, theirs), columns=["score", "shots", "outcome"])
    counts = (verdicts["outcome"] == expected).groupby(verdicts["score"]).sum()
    assert list(counts.index) == ["hits", "log odds"]
    assert (counts >= tasks * 0.95 - 3 * np.sqrt(tasks * 0.05 * 0.95)).all()
