"""`order=` on the transfer models: drift, trends, sudden changes and their alarms."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated_time import chosen, measured, shops

import headstart as hs


def regressor(order="day", **settings):
    settings = {"effort": "linear", "likelihood": "normal", "random_state": 0} | settings
    return hs.TransferRegressor("shop", order=order, **settings)


def classifier(order="day"):
    return hs.TransferClassifier("shop", order=order, effort="linear", random_state=0)


def next_day_error(model, X, score, label=measured, last=1):
    """Against the truth, on each shop's last days, after the days before them."""
    known = X.day <= X.day.max() - last
    model = deepcopy(model).adapt(X[known], label(score, 1)[known])
    if label is chosen:
        return np.mean((model.predict_proba(X[~known])[:, 1] - expit(score[~known])) ** 2)
    return np.mean((model.predict(X[~known]) - score[~known]) ** 2)


@pytest.fixture(scope="module")
def walking():
    X, score = shops(walk=0.3)
    return regressor().fit(X, measured(score))


@pytest.fixture(scope="module")
def steady():
    X, score = shops(30, 60)
    return classifier().fit(X, chosen(score))


def test_a_random_walk_is_followed_nearly_as_well_as_by_the_true_kalman_filter(walking):
    step = noise = 0.3**2
    best = (step + (step**2 + 4 * step * noise) ** 0.5) / 2
    error = next_day_error(walking, *shops(300, 30, seed=1, prefix="n", walk=0.3))
    assert "drift" in walking.stages_
    assert error < best * (1 + 4 * (2 / 300) ** 0.5)  # four standard errors


def test_a_tasks_own_trend_is_carried_forward():
    X, score = shops(trend=0.2)
    new = shops(50, 30, seed=1, prefix="n", trend=0.2)
    error = next_day_error(regressor().fit(X, measured(score)), *new, last=5)
    standing_still = np.mean((0.2 * np.arange(1, 6)) ** 2)
    assert error < standing_still / 2


@pytest.mark.parametrize("slope", [0.01, 1.0])
def test_a_shared_trend_is_carried_forward_as_far_as_it_is_more_than_a_walk(slope):
    X, score = shops(12, 30)
    walk = np.random.default_rng(0).normal(0, 0.4, 30).cumsum()
    walk -= np.polyval(np.polyfit(np.arange(30), walk, 1), np.arange(30))
    model = regressor(effort="medium").fit(X, measured(score) + walk[X.day] + slope * X.day)
    early, late = model.predict(pd.DataFrame({"shop": "new", "day": [30, 40], "price": 0.0}))
    assert (late - early) / 10 == pytest.approx(slope, rel=0.3, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_no_drift_is_found_where_there_is_none(seed):
    X, score = shops(seed=seed)
    assert "drift" not in regressor().fit(X, measured(score, seed)).stages_
    assert "drift" not in classifier().fit(X, chosen(score, seed)).stages_


def test_a_reversal_is_followed_and_reported_though_no_source_had_one(steady):
    X, score = shops(40, 95, seed=1, prefix="n", reversed_on=60)
    told = next_day_error(steady, X[X.day >= 60], score[X.day >= 60], chosen, last=5)
    unaware = np.mean((expit(-score) - expit(score)) ** 2)
    assert next_day_error(steady, X, score, chosen, last=5) < told + unaware / 20

    found = deepcopy(steady).adapt(X, chosen(score, 1)).changes(X.shop.unique())
    assert list(found) == ["task", "labels", "changed", "since", "labels_since"]
    assert found.changed.is_monotonic_decreasing
    assert (found.changed > 0.5).mean() > 0.8
    assert abs(found.since.median() - 60) <= 8  # changes are placed on a grid
    assert (found.since + found.labels_since).dropna().eq(95).all()


def test_an_old_change_is_not_reported_as_recent(steady):
    X, score = shops(10, 150, seed=1, prefix="n", reversed_on=60)
    model, names = deepcopy(steady).adapt(X, chosen(score, 1)), X.shop.unique()
    assert model.changes(names, within=30).changed.max() < 0.5
    assert model.changes(names, within=140).changed.median() > 0.5


def test_a_reversal_is_reported_where_sources_reversed_too():
    X, score = shops(30, 60, reversed_on=np.r_[np.arange(10, 50, 3), np.full(16, np.inf)])
    model = classifier().fit(X, chosen(score))
    X, score = shops(40, 90, seed=1, prefix="n", reversed_on=np.repeat([60, np.inf], 20))
    found = model.adapt(X, chosen(score, 1)).changes().set_index("task").changed[X.shop.unique()]
    assert "drift" in model.stages_
    assert (found[:20] > 0.5).sum() >= 15
    assert (found[20:] > 0.5).sum() <= 2


def test_steady_and_slowly_drifting_tasks_raise_few_alarms(steady, walking):
    for model, label, walk in (steady, chosen, 0), (walking, measured, 0.3):
        X, score = shops(100, 60, seed=2, prefix="n", walk=walk)
        found = deepcopy(model).adapt(X, label(score, 2)).changes(X.shop.unique())
        assert (found.changed > 0.5).sum() <= 3
        assert found.since[found.changed <= 0.5].isna().all()


@pytest.mark.parametrize("weights", [[0.3, 1], [1, 2.5]])
def test_weights_raise_no_alarms(weights):
    X, score = shops(12, 30, walk=0.5)
    weights = np.random.default_rng(0).choice(weights, len(X))
    model = regressor().fit(X, measured(score), sample_weight=weights)
    assert (model.changes().changed > 0.5).sum() <= 1


def test_thinning_the_common_class_passes_for_neither_drift_nor_changes():
    X, score = shops(20, 200)
    y = chosen(score - 4)
    kept = y | (np.random.default_rng(0).random(len(y)) < 1 / 8)
    model = classifier().fit(X[kept], y[kept], sample_weight=np.where(y[kept], 1, 8))
    X, score = shops(50, 30, seed=1, prefix="n")
    assert "drift" not in model.stages_
    assert model.adapt(X, chosen(score - 4, 1)).changes(X.shop.unique()).changed.max() < 0.5


def test_labels_may_arrive_in_any_order(walking):
    X, score = shops(3, 30, seed=1, prefix="n", walk=0.3)
    y, late_first = measured(score), deepcopy(walking)
    for rows in X.day >= 20, X.day < 10, X.day.between(10, 19):
        late_first.adapt(X[rows][::-1], y[rows][::-1])
    ahead = X.assign(day=31)
    expected = deepcopy(walking).adapt(X, y).predict(ahead)
    assert_allclose(late_first.predict(ahead), expected, atol=1e-3)


def test_intervals_widen_further_ahead(walking):
    rows = pd.DataFrame({"shop": "s0", "day": [40, 45, 60], "price": 0.0})
    widths = np.diff(np.asarray(walking.predict_interval(rows)))[:, 0]
    assert (np.diff(widths) > 0).all()


def test_a_row_without_a_time_is_at_its_tasks_latest_label(walking):
    X, score = shops(1, 12, seed=1, prefix="n", walk=0.3)
    model = deepcopy(walking).adapt(X, measured(score))
    rows = pd.DataFrame({"shop": ["n0", "unknown"], "day": [11, 39], "price": 1.0})
    assert_allclose(model.predict(rows.assign(day=np.nan)), model.predict(rows))
    assert_allclose(model.predict(rows.drop(columns="day")), model.predict(rows))


def test_dates_work_as_days_do(walking):
    X, score = shops(walk=0.3)
    dated = X.assign(day=pd.Timestamp("2025-03-01") + pd.to_timedelta(X.day, "D"))
    model = regressor().fit(dated, measured(score))
    assert model.stages_ == walking.stages_
    noise = model.explain().set_index("feature").shared["(noise)"]
    assert noise == pytest.approx(0.3, rel=0.15)
    assert np.std(model.predict(dated) - score) < np.std(measured(score) - score)
    jumped = dated[dated.shop == "s0"].assign(shop="new")
    y = measured(score)[jumped.index] * np.where(np.arange(40) < 24, 1, -1)
    assert model.adapt(jumped, y).changes("new").since[0] == pd.Timestamp("2025-03-25")


def test_a_model_with_an_order_is_saved_and_refreshed(walking, tmp_path):
    X, _ = shops(walk=0.3)
    walking.save(tmp_path / "model")
    loaded = hs.load(tmp_path / "model")
    assert_allclose(loaded.predict(X), walking.predict(X))
    pd.testing.assert_frame_equal(loaded.changes(), walking.changes())
    assert_allclose(loaded.refresh().predict(X), walking.predict(X), atol=0.05)


def test_three_classes_follow_a_walk():
    def grades(score, seed):
        return np.digitize(measured(score, seed), [-1.5, 1.5])

    (X, score), (new, new_score) = shops(walk=0.5), shops(100, 41, 1, "n", walk=0.5)
    y, known, losses = grades(new_score, 1), new.day < 40, []
    for order in "day", None:
        model = classifier(order).fit(X, grades(score, 0)).adapt(new[known], y[known])
        losses.append(-np.log(model.predict_proba(new[~known])[np.arange(100), y[~known]]))
    gains = losses[1] - losses[0]
    assert gains.mean() > 2 * gains.std() / 100**0.5


@pytest.mark.filterwarnings("ignore:.*looks like a row id")
@pytest.mark.parametrize(("tasks", "days"), [(1, 60), (30, 1), (3, 2)])
def test_a_lone_source_or_a_single_day_still_fits(tasks, days):
    X, score = shops(tasks, days)
    model = regressor(effort="full").fit(X, measured(score))
    assert np.corrcoef(model.predict(X), score)[0, 1] > 0.8
    assert len(model.changes()) == tasks


def test_bad_orders_are_named(walking):
    X, score = shops(3, 10)
    with pytest.raises(hs.InputError, match="week"):
        regressor("week").fit(X, score)
    with pytest.raises(hs.InputError, match=r"day.*number"):
        regressor().fit(X.assign(day=np.tile(["early", "late"], 15)), score)
    with pytest.raises(hs.InputError, match="day"):
        deepcopy(walking).adapt(X.assign(day=X.day.where(X.day != 4)), score)
    with pytest.raises(hs.InputError, match="needs a model fitted with an order"):
        regressor(None).fit(X, score).changes()
