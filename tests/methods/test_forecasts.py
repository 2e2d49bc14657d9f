"""Seasons, joint draws, totals and long tasks. All series are simulated."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated_time import chosen, measured, shops

import headstart as hs
from headstart.core.future import future_rows
from headstart.core.serving.cache import drop_posteriors
from headstart.methods.transfer.model import long_tasks

MONTHS = pd.date_range("2020-01-01", periods=60, freq="MS")


def regressor(**settings):
    settings = {"effort": "linear", "likelihood": "normal", "random_state": 0} | settings
    return hs.TransferRegressor("shop", order="day", **settings)


def panel(times, tasks, prefix="s"):
    return pd.DataFrame(
        {
            "shop": np.repeat([f"{prefix}{n}" for n in range(tasks)], len(times)),
            "day": np.tile(times, tasks),
        }
    )


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(0, 2, len(rows))


@pytest.fixture(scope="module")
def december():
    X = panel(MONTHS[:48], 12)
    return regressor().fit(X, 100 + 50 * (X.day.dt.month == 12) + noise(X))


@pytest.fixture(scope="module")
def walking():
    X, score = shops(30, 60, walk=0.3)
    return regressor().fit(X, measured(score))


def test_a_december_peak_comes_from_the_date_alone(december):
    rows = panel(MONTHS[-2:], 1, "new")
    assert_allclose(december.predict(rows), [100, 150], atol=1.5)
    assert (np.diff(december.predict_interval(rows)) < 10).all()
    assert_allclose(december.predict(rows.iloc[1].to_dict()), december.predict(rows)[1])


def test_a_peak_at_one_hour_comes_from_the_time_alone():
    X = panel(pd.date_range("2026-01-05", periods=96, freq="h"), 6)
    model = regressor().fit(X, 50 + 20 * (X.day.dt.hour == 8) + noise(X))
    rows = panel(pd.date_range("2026-01-09 07:00", periods=3, freq="h"), 1)
    assert_allclose(model.predict(rows), [50, 70, 50], atol=1.5)


@pytest.mark.parametrize(
    ("frequency", "spelling"),
    [
        ("MS", "%Y%m"),
        ("MS", "%Y%m%d"),
        ("MS", "%Y-%m"),
        ("MS", "%b %Y"),
        ("QS", None),
        ("W-MON", "%G-W%V"),
    ],
)
def test_periods_are_dates_in_python_and_in_files(frequency, spelling, run):
    X = panel(pd.date_range("2021-10-01", periods=18, freq=frequency), 5)
    written = X.day.dt.strftime(spelling) if spelling else X.day.dt.to_period("Q").astype(str)
    written = written.astype(int) if written[0].isdigit() else written
    y = np.tile(np.arange(18), 5) + noise(X)
    expected = regressor().fit(X, y).predict(X)
    assert_allclose(
        regressor().fit(X.assign(day=written), y).refresh().predict(X), expected, atol=0.01
    )
    X.assign(day=written, y=y).to_csv("rows.csv", index=False)
    settings = "--order", "day", "--likelihood", "normal", "--effort", "linear"
    run("fit", "rows.csv", "--task", "shop", "--label", "y", *settings, "-o", "model")
    run("predict", "model", "rows.csv", "-o", "out.csv")
    assert_allclose(pd.read_csv("out.csv").prediction, expected, atol=0.01)


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@pytest.mark.parametrize("wild", ["1970-01-01", "2062-01-01"])
def test_one_wild_date_moves_no_other_task(wild):
    X = panel(pd.date_range("2026-01-05", periods=30, freq="W"), 12)
    model, rows = (
        regressor().fit(X, 200 + 2 * np.tile(range(30), 12) + noise(X)),
        {"shop": ["s1", "new"]},
    )
    before = model.predict(rows)
    assert_allclose(
        model.adapt({"shop": "s0", "day": wild}, 230).refresh().predict(rows), before, atol=1
    )


def test_inside_the_sources_span_their_shared_curve_is_known():
    X, rng = panel(np.arange(12), 20), np.random.default_rng(0)
    curve = 100 / (1 + np.exp(6 - np.arange(12)))
    model = regressor().fit(X, curve[X.day] + rng.normal(0, 3, 20).repeat(12) + noise(X))
    model.adapt(panel([0, 1], 1, "new"), curve[:2])
    assert_allclose(model.predict(panel(np.arange(12), 1, "new")), curve, atol=2.5)


def test_the_scale_that_forecasts_best_is_chosen():
    X, rng = panel(MONTHS[:36], 20), np.random.default_rng(0)
    level, season = rng.uniform(1, 5, 20).repeat(36), np.sin(X.day.dt.month) + noise(X) / 20
    titles = [
        regressor(likelihood="auto").fit(X, y)._likelihood.title
        for y in (np.exp(level + season), 2 * level + season)
    ]
    assert titles == ["amounts on a log scale", "measurements"]


def test_draws_follow_the_kernel_within_a_task_and_are_apart_between_tasks(walking):
    rows = pd.DataFrame({"shop": ["s0", "s0", "s1"], "day": [61, 90, 90], "price": 0.0})
    draws = walking.sample(rows, 4000, random_state=0)
    found = np.corrcoef(draws.T)
    near, far = 0.09 * (0.62 + np.array([2, 31]))  # the filter's error, and the steps since
    assert found[0, 1] == pytest.approx(near / np.sqrt((near + 0.09) * (far + 0.09)), abs=0.08)
    assert abs(found[1, 2]) < 0.15
    below = (draws[..., None] < walking.predict_quantiles(rows, [0.1, 0.5, 0.9])).mean(axis=0)
    assert_allclose(below, [[0.1, 0.5, 0.9]] * 3, atol=4 * 0.5 / 4000**0.5)
    assert_array_equal(walking.sample(rows[::-1], 4000, random_state=0), draws[:, ::-1])


def test_every_bayesian_classifier_draws_its_tasks_apart(fitted):
    if not hasattr(fitted, "predict_interval"):
        assert not hasattr(fitted, "sample")
        return
    rows = fitted.labels()[:1].iloc[[0, 0]].assign(person=["ann", "bob"])
    second = fitted.sample(rows, 4000, random_state=0) == fitted.classes_[1]
    assert_allclose(second.mean(axis=0), fitted.predict_proba(rows)[:, 1], atol=4 * 0.5 / 1000**0.5)
    assert abs(np.corrcoef(second.T)[0, 1]) < 0.1


def test_a_tasks_total_is_covered_as_often_as_it_claims(walking):
    X, score = shops(300, 22, seed=1, prefix="n", walk=0.3)
    y, known = measured(score, 1), X.day < 12
    totals = deepcopy(walking).adapt(X[known], y[known]).predict_total(X[~known], by="shop")
    truth = y[~known].groupby(X.shop).sum()[totals.shop].to_numpy()
    assert list(totals) == ["shop", "mean", "low", "high"]
    assert ((totals.low < truth) & (truth < totals.high)).mean() == pytest.approx(0.9, abs=0.06)


def test_a_total_over_tasks_allows_for_the_shocks_that_they_share():
    X, rng = panel(np.arange(60), 40), np.random.default_rng(0)
    model = regressor().fit(X, rng.normal(0, 2, 60)[X.day] + noise(X, 1))
    (total,) = model.predict_total(panel([60], 40)).itertuples()
    deviation = np.sqrt(40**2 * 4 + 40 * 4)  # independent tasks would give a fifth of this
    assert (total.high - total.low) / 3.29 == pytest.approx(deviation, rel=0.3)


def test_a_long_task_is_filtered_as_the_dense_solver_would_have_it(walking):
    X, score = shops(5, 80, seed=1, prefix="n", walk=0.3)
    model, rows = (
        deepcopy(walking).adapt(X[X.day < 66], measured(score, 1)[X.day < 66]),
        X[X.day > 62],
    )
    query = model._query(rows)
    posterior = model._state.prior.condition(query.held)
    filtered, dense = (
        model._likelihood.distribution(predict(query.rows), query.held, query.rows).quantiles(
            np.array([0.1, 0.9])
        )
        for predict in (posterior.predict, posterior._predict)
    )
    assert 0 < abs(filtered - dense).max() < 0.1 * np.diff(dense).mean()


def test_checkpoints_change_no_answer_and_spare_the_old_rows(walking, monkeypatch):
    X, score = shops(1, 500, seed=1, prefix="n", walk=0.3)
    y, advance, counts = measured(score, 1), long_tasks.advance, []
    model, row = deepcopy(walking).adapt(X[:499], y[:499]), {"shop": "n0", "day": 501, "price": 0}
    model.predict(row)
    monkeypatch.setattr(long_tasks, "advance", lambda *a: counts.append(len(a[-1])) or advance(*a))
    stepwise = model.adapt(X[499:], y[499:]).predict(row)
    assert 0 < sum(counts) <= 64
    drop_posteriors(model._state.prior)
    assert_allclose(stepwise, model.predict(row))
    assert sum(counts) > 500
    changed = model.adapt(X[100:101], [y[100] + 0.5]).predict(row)  # a late label for an old day
    drop_posteriors(model._state.prior)
    assert_allclose(changed, model.predict(row))


def test_a_long_task_follows_a_reversal_of_long_ago():
    X, score = shops(30, 60)
    model = hs.TransferClassifier("shop", order="day", effort="linear", random_state=0)
    model.fit(X, chosen(score))
    X, score = shops(10, 500, seed=1, prefix="n", reversed_on=380)
    rows = panel([500], 10, "n").assign(price=1.0)
    assert (model.adapt(X, chosen(score, 1)).predict_proba(rows)[:, 1] > 0.7).all()


@pytest.mark.parametrize("frequency", ["MS", "ME", "QS", "YS", "W", "B", "D", "15min"])
def test_future_rows_keep_the_calendars_step(frequency):
    times = pd.date_range("2020-01-01", periods=15, freq=frequency)
    X = panel(times[:12], 2).assign(town=lambda X: X.shop + "ton")
    rows = future_rows(regressor().fit(X, noise(X)), 3)
    assert rows.day.tolist() == times[12:].tolist() * 2 and (rows.town == rows.shop + "ton").all()


def test_the_command_forecasts_totals_and_draws(december, walking, run):
    december.save("model")
    run("predict", "model", "--ahead", 12, "--plot", "plot.svg", "-o", "rows.csv")
    rows = pd.read_csv("rows.csv")
    assert rows.day[:12].tolist() == MONTHS[48:].astype(str).tolist() and len(rows) == 144
    assert "s11" in Path("plot.svg").read_text()
    run("predict", "model", "--ahead", 12, "--total-by", "shop", "-o", "totals.csv")
    totals = pd.read_csv("totals.csv")
    assert list(totals) == ["shop", "prediction", "low_90", "high_90"]
    assert_allclose(totals.prediction, 1250, rtol=0.02)
    assert len(run("predict", "model", "--ahead", 2, "--for", "s3").out.splitlines()) == 3
    assert "--ahead" in run("predict", "model", status=2).err
    walking.save("priced")
    assert "'price' is unknown" in run("predict", "priced", "--ahead", 1, status=2).err


def test_evaluation_compares_with_the_last_value_and_the_last_season():
    X, rng = panel(MONTHS, 10), np.random.default_rng(0)
    y = 100 + rng.normal(0, 20, (10, 12))[:, MONTHS.month - 1].ravel() + noise(X)
    result = hs.evaluate(
        X, y, "shop", order="day", methods=regressor(), shots=[12], folds=2, test_rows=12
    )
    summary = result.summary.set_index("method")
    assert result.facts["baseline"] == "last-season" and "last season" in result.verdict
    assert summary.rmse["last-season"] == pytest.approx(2 * 2**0.5, rel=0.25)
    assert summary.rmse["last-value"] == pytest.approx(20 * 2**0.5, rel=0.35)
    assert list(result.horizons) == ["method", "horizon", "crps", "coverage", "rows"]
    assert_allclose(result.horizons.groupby("method").crps.mean()[summary.index], summary.crps)
    assert "How far ahead" in result.to_html()
