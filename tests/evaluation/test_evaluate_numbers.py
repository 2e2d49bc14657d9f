import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import headstart as hs
from headstart.evaluation.kinds.numbers import LEVELS, NumberKind, covered, crps
from headstart.outcomes.numbers import Numbers

LINEAR = hs.TransferRegressor(None, effort="linear")
QUICK = {"task": "shop", "methods": [LINEAR], "shots": [0, 4], "draws": 2, "folds": 2}


def shops(tasks=20, rows=20, signal=1.0, spread=1.0, seed=0):
    """Shops that share an effect of price, each with a level of its own."""
    rng, shop = np.random.default_rng(seed), np.arange(tasks).repeat(rows)
    price, size, noise = rng.normal(size=(3, len(shop)))
    y = spread * rng.normal(size=tasks)[shop] - signal * price + 0.5 * noise
    return pd.DataFrame({"shop": shop, "price": price, "size": size}), pd.Series(y, name="sales")


@pytest.fixture(scope="module")
def result():
    return hs.evaluate(*shops(), **QUICK | {"methods": None})


def test_related_tasks_show_a_gain(result):
    assert (result.conclusion, result.facts["outcome"]) == ("transfer", "number")
    assert result.summary.method.tolist() == ["transfer", "target-only", "pooled", "overall"]
    assert "CRPS" in result.verdict
    own = result.curves.set_index(["method", "shots"]).loc["transfer", 4]
    assert abs(own.coverage - 0.8) < 2 * (own.coverage_high - own.coverage)  # 4 standard errors


@pytest.mark.parametrize(("seed", "method"), [(0, "transfer"), (1, LINEAR), (2, LINEAR)])
def test_noise_shows_no_gain(seed, method):
    X, y = shops(signal=0, spread=0, seed=seed)
    assert hs.evaluate(X, y, **QUICK | {"methods": [method]}).conclusion == "no-gain"


def test_identical_tasks_should_be_pooled():
    assert hs.evaluate(*shops(spread=0), **QUICK).conclusion == "pool"


def test_views(result):
    assert {"crps", "rmse", "coverage"} <= set(json.loads(result.to_json())["curves"][0])
    assert result.plot().axes[0].get_title("left").startswith("CRPS")
    with pytest.raises(hs.InputError, match="crps"):
        result.plot("accuracy")
    page = result.to_html()
    assert 'id="predictions"' in page
    assert not any(word in page.lower() for word in ("log loss", "log odds", "probabilit"))
    assert_allclose(result.predictions.actual, shops()[1][result.predictions.row])


def test_crps_matches_the_closed_form_for_a_normal():
    z = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    exact = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    assert crps(stats.norm.ppf(LEVELS)[None], z).mean() == pytest.approx(exact.mean(), rel=0.003)


@pytest.mark.parametrize("truth", [stats.norm(), stats.poisson(0.5), stats.binom(4, 0.7)])
def test_a_correct_forecast_covers_its_level_despite_ties(truth):
    labels = truth.ppf((np.arange(1000) + 0.5) / 1000)
    share = covered(truth.ppf(LEVELS)[None], labels, np.array([0.8])).mean()
    assert share == pytest.approx(0.8, abs=1 / len(LEVELS))


def test_measures_of_a_forecast_with_no_spread():
    measures = NumberKind(Numbers(None)).episode_measures(
        np.zeros((2, 26)), np.array([3.0, -4]), np.zeros(2, int)
    )
    assert_allclose(measures.iloc[0], [3.5, 12.5**0.5, 0])


def test_units_scale_the_losses_and_nothing_else():
    X, y = shops(10)
    plain, tiny = (hs.evaluate(X, y * scale, **QUICK) for scale in (1, 2**-30))
    assert tiny.verdict == plain.verdict
    assert_allclose(tiny.curves.crps * 2**30, plain.curves.crps, rtol=1e-3)
    assert f"{tiny.summary.crps[0]:.12f}" in tiny.to_html()


def test_outcome_overrides_the_detection():
    X, y = shops(6)
    stars, settings = y.round().clip(-1, 1) + 2, QUICK | {"methods": {"transfer": "pooled"}}
    assert hs.evaluate(X, stars, **settings).facts["classes"] == [1, 2, 3]
    facts = hs.evaluate(X, stars, outcome="number", **settings).facts
    assert facts["likelihood"] == "ratings from 1 to 3"


@pytest.mark.parametrize("top", [4, 1000], ids=["ratings", "counts"])
def test_a_held_out_task_may_leave_the_range_of_the_sources(top):
    X, y = shops(8, 30)
    y = np.exp(y).round().clip(0, top).where(X.shop > 0, -50.0 - X.index % 3)
    by_task = hs.evaluate(X, y, **QUICK).by_task
    assert np.isfinite(by_task.crps).all()
    stranger = by_task.query("task == '0' and method == 'transfer'").set_index("shots").crps
    assert stranger.iloc[0] > 45 and stranger.iloc[-1] < 2


def test_the_sources_of_a_fold_may_all_have_one_label():
    X, y = shops(4)
    assert np.isfinite(hs.evaluate(X, y.where(X.shop == 0, 0), **QUICK).by_task.crps).all()


@pytest.mark.parametrize("settings", [{}, {"design": "nested"}, {"order": "size"}])
def test_a_scikit_learn_regressor_gets_a_distribution(settings):
    summary = hs.evaluate(*shops(), **QUICK | {"methods": [Ridge()]}, **settings).summary
    losses = summary.set_index("method").crps
    assert losses["Ridge"] < losses["pooled"] < losses["overall"]
    assert 0.65 < summary.coverage[0] < 0.95


@pytest.mark.parametrize(
    ("label", "settings", "message"),
    [
        (np.inf, {}, "'sales' has 'inf' at row 7"),
        (np.nan, {}, "'sales' has a blank at row 7"),
        (-1, {"methods": [hs.TransferRegressor(None, likelihood="amount")]}, "'sales'.* row 7,"),
        (1, {"outcome": "amount"}, "outcome"),
        (1, {"outcome": "classes"}, "continuous"),
        (1, {"methods": ["knn"]}, "for numbers"),
        (1, {"methods": [LogisticRegression()]}, "regressor"),
    ],
)
def test_bad_input_is_named(label, settings, message):
    X, y = shops(4)
    with pytest.raises(hs.InputError, match=message):
        hs.evaluate(X, y.abs().mask(y.index == 7, label), **QUICK | settings)


def test_the_scorer_takes_a_regressor():
    (X, y), model = shops(10), hs.TransferRegressor("shop", effort="linear")

    def score(**settings):
        scorer = hs.FewShotScorer("shop", **settings)
        settings = {"groups": X.shop, "cv": GroupKFold(2), "error_score": "raise"}
        return cross_val_score(model, X, y, scoring=scorer, **settings).mean()

    assert score(shots=0) < score(shots=8) < 0
    assert score(shots=8, measure="rmse") == pytest.approx(-0.55, abs=0.15)  # the noise is 0.5
    with pytest.raises(hs.InputError, match="crps"):
        score(measure="auc")


def test_a_pipeline_scores_as_its_last_step_does():
    (X, y), model = shops(6), hs.PooledRegressor("shop")
    piped, new = make_pipeline(FunctionTransformer(), model), X.shop == 0
    curves = hs.evaluate(X, y, **QUICK | {"methods": {"piped": piped}}).curves.set_index("method")
    assert_allclose(curves.crps["piped"], curves.crps["pooled"], rtol=1e-4)
    piped.fit(X[~new], y[~new])
    scorer = hs.FewShotScorer("shop")
    assert scorer(piped, X[new], y[new]) == scorer(model, X[new], y[new])


def test_the_scorer_takes_negative_labels_for_a_model_of_counts():
    X, y = shops(6)
    counts, new = np.exp(y).round(), X.shop == 0
    model = hs.TransferRegressor("shop", effort="linear").fit(X[~new], counts[~new])
    assert model.likelihood_ == "count"
    assert -9 < hs.FewShotScorer("shop")(model, X[new], -9 - counts[new]) < 0


def test_the_command(run):
    X, y = shops(6)
    X.assign(sales=y, stars=y.round().clip(-1, 1).astype(int)).to_csv("shops.csv", index=False)
    command = ["evaluate", "shops.csv", "--task", "shop", "--effort", "linear", "--folds", 2]
    command += ["--shots", 4, "--draws", 1]
    printed = run(*command, "--label", "sales", "--ignore", "stars")
    assert "read as a number" in printed.err
    assert all(word in printed.out for word in ("CRPS", "rmse", "coverage", "overall"))
    command += ["--label", "stars", "--ignore", "sales"]
    assert "--outcome number" in run(*command).err
    facts = json.loads(run(*command, "--likelihood", "normal", "--json").out)["facts"]
    assert facts["likelihood"] == "measurements"
    refused = run(*command, "--outcome", "number", "--method", "transfer", "knn", status=2)
    assert "--method knn predicts classes only" in refused.err
