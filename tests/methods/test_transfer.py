from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from simulated import people, split
from sklearn.metrics import log_loss

import headstart as hs


def simulate(score, tasks, rows, seed=0, prefix="t"):
    """Returns rows, labels and true probabilities. `score` also gets three numbers per task."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(tasks), rows)
    X = pd.DataFrame(rng.normal(size=(len(owner), 3)), columns=list("abc"))
    truth = expit(score(X, rng.normal(size=(tasks, 3))[owner].T).to_numpy())
    return (
        X.assign(person=[f"{prefix}{n}" for n in owner]),
        pd.Series(rng.random(len(X)) < truth),
        truth,
    )


def linear(X, own):
    return own[0] + (1 + 0.5 * own[1]) * X.a - X.b


def new_task_loss(model, X, y, shots):
    X_new, y_new, X_query, y_query = split(X, y, shots)
    return log_loss(y_query, model.adapt(X_new, y_new).predict_proba(X_query))


def fit(X, y, **settings):
    return hs.TransferClassifier("person", random_state=0, **settings).fit(X, y)


@pytest.fixture(scope="module")
def sources():
    return simulate(linear, 300, 20)[:2]


def test_explain_recovers_the_population_in_the_users_units(sources):
    X, y = sources
    table = fit(X.assign(a=X.a * 100), y, effort="linear").explain().set_index("feature")
    assert_allclose(table.shared * [1, 100, 1, 1], [0, 1, -1, 0], atol=0.2)
    variances = np.array([1, 0.25, 0, 0])
    errors = (variances + 0.35) * np.sqrt(2 / 300)  # twenty rows measure a weight to about 0.35
    assert (abs((table.spread * [1, 100, 1, 1]) ** 2 - variances) < 4 * errors).all()


def test_intervals_cover():
    """90% intervals are a little wide: over seeds they cover 0.92, with an error of 0.01."""
    model = fit(*simulate(linear, 2000, 20)[:2], effort="linear")
    for shots in (0, 8):
        X, y, truth = simulate(linear, 2000, shots + 1, seed=1, prefix=f"new{shots}-")
        X_new, y_new, X_query, _ = split(X, y, shots)
        low, high = model.adapt(X_new, y_new).predict_interval(X_query)[:, 1].T
        covered = (low <= truth[X_query.index]) & (truth[X_query.index] <= high)
        assert 0.88 < covered.mean() < 0.96


def test_the_guard_takes_over_for_a_contrary_task(sources):
    X, y, _ = simulate(lambda X, own: -2 * linear(X, own), 40, 60, seed=1, prefix="new")
    guarded, bare = fit(*sources, effort="linear"), fit(*sources, effort="linear", guard=0)
    alone = new_task_loss(hs.TargetOnly("person").fit(*sources), X, y, 16)
    harm, unguarded_harm = (new_task_loss(model, X, y, 16) - alone for model in (guarded, bare))
    assert harm < unguarded_harm / 3
    novelty = guarded.novelty().set_index("task").novelty
    assert novelty.filter(like="new").median() > 0.5 > 0.01 > novelty.filter(like="t").median()


def test_non_linear_stages_are_kept_where_they_help():
    def non_linear(X, own):
        return 0.5 * own[0] + 2 * X.a * X.b + 3 * (abs(X.c) < 0.3)

    X, y, _ = simulate(non_linear, 60, 40)
    new = simulate(non_linear, 40, 40, seed=1, prefix="new")[:2]
    models = [fit(X, y, effort=effort) for effort in ("linear", "medium", "full")]
    assert models[0].stages_ == ["linear effects", "guard"]
    assert {"interactions", "trees"} <= set(models[2].stages_)
    assert (np.diff([new_task_loss(model, *new, 4) for model in models]) < -0.01).all()


def test_noise_seldom_keeps_a_stage_and_stays_calibrated():
    """A stage passes its test on about one table of noise in ten, so 5 of 8 is a 1 in 2,000."""
    kept = Counter()
    for seed in range(8):
        X, y, _ = simulate(lambda X, own: 0 * X.a, 60, 30, seed)
        model = fit(X, y)
        # Four weights from 1,800 rows leave an error of 0.019, with a standard deviation of 0.007.
        assert abs(model.predict_proba(X.assign(person="new")) - 0.5).mean() < 0.05
        kept.update(model.stages_)
    assert kept["guard"] == 8 and max(kept["trees"], kept["correction"]) < 5


def test_the_correction_learns_local_habits(tmp_path):
    def habits(tasks, seed, prefix):
        rng, owner = np.random.default_rng(seed), np.repeat(np.arange(tasks), 30)
        label, spots = rng.integers(3, size=len(owner)), rng.normal(size=(tasks, 3, 2, 2))
        points = spots[owner, label, rng.integers(2, size=len(owner))]
        X = pd.DataFrame(points + rng.normal(0, 0.05, points.shape), columns=["a", "b"])
        return X.assign(person=[f"{prefix}{n}" for n in owner]), pd.Series(label)

    new, model = habits(20, 1, "new"), fit(*habits(30, 0, "t"))
    plain = new_task_loss(fit(*habits(30, 0, "t"), effort="medium"), *new, 12)
    assert new_task_loss(model, *new, 12) < 0.6 * plain
    model.save(tmp_path / "model")
    proba, bounds = model.predict_proba(new[0]), model.predict_interval(new[0][::10])
    assert_array_equal(hs.load(tmp_path / "model").predict_proba(new[0]), proba)
    # An interval that left out the correction would reach down to the linear model's answer.
    lows = bounds[..., 0][proba[::10] > 0.9]
    assert np.median(lows) > 0.7


def test_a_column_that_describes_the_task_helps_before_any_label():
    X, y, _ = simulate(lambda X, own: X.a * np.where(X.index < 1500, 2, -2), 150, 20)
    model = fit(X.assign(kind=np.where(X.index < 1500, "up", "down")), y, effort="medium")
    query = pd.DataFrame({"person": "new", "a": 1.0, "b": 0, "c": 0, "kind": ["up", "down"]})
    assert_allclose(model.predict_proba(query)[:, 1], expit([2, -2]), atol=0.07)


def test_a_large_category_learns_from_rows_beyond_the_sample(monkeypatch):
    monkeypatch.setattr("headstart.methods.transfer.fit.sample._MAX_ROWS", 4000)
    rng = np.random.default_rng(0)
    effects, item = rng.normal(0, 1.5, 2000), rng.integers(2000, size=30_000)
    X = pd.DataFrame({"person": np.arange(len(item)) // 10, "item": [f"i{n}" for n in item]})
    model = fit(X, rng.random(len(X)) < expit(effects[item]), effort="linear")
    proba = model.predict_proba(X.assign(person="new"))[:, 1]
    assert np.corrcoef(proba, expit(effects[item]))[0, 1] > 0.88


def test_a_wide_table_keeps_own_slopes_where_tasks_differ():
    """Only 64 of the 103 columns get a slope per task. The one that needs it comes last."""
    X, y, _ = simulate(lambda X, own: 2 * own[0] * X.c, 40, 150)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), 100))).add_prefix("noise")
    wide = noise.join(X.rename(columns={"c": "z"}))
    spread = fit(wide, y, effort="linear").explain().set_index("feature").spread
    assert spread.z > max(1, 2 * spread.drop("z").max())


def test_every_stage_is_the_same_on_any_threads():
    X, y = people(20, 30, classes=("a", "b", "c"))
    y = y.mask(abs(X.price - 50) < 2, "a")
    one, two = fit(X, y), fit(X, y, n_jobs=2)
    assert "trees" in one.stages_
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))


def test_curves_are_seldom_kept_where_the_truth_is_straight():
    """A gain of one standard error comes by chance about one time in six."""

    def is_curved(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"]).assign(
            task=np.arange(400) // 20
        )
        model = hs.TransferClassifier("task", effort="medium", random_state=0)
        return "smooth effects" in model.fit(X, X.a - X.b + rng.logistic(size=400) > 0).stages_

    assert sum(map(is_curved, range(6))) <= 3
