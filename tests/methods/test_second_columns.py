"""Choices, trials, exposures and censored times, on simulated tables whose truth is known."""

import copy
import functools
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from truths.second_columns import ROLES, estimator, log_probability, table

import headstart as hs
from headstart.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")
every_role = pytest.mark.parametrize("role", ROLES)


@functools.cache
def _fitted(role, effort):
    X, y, _ = table(role, 80, 16)
    return estimator(role, effort=effort).fit(X, y)


def fitted(role, effort="linear"):
    return copy.deepcopy(_fitted(role, effort))


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@every_role
def test_explain_gives_the_true_ratio(role):
    X, y, _ = table(role, 300, 16, seed=2)
    model = estimator(role).fit(X, y)
    name = {"exposure": "rate_ratio", "event": "time_ratio"}.get(role, "odds_ratio")
    (effect,) = model.explain().query("feature == 'dose' and level == ''").itertuples()
    assert abs(np.log(getattr(effect, name)) - 0.7) < 3 * effect.shared_sd < 0.15
    (contrast,) = model.contrasts().query("feature == 'dose'").itertuples()
    assert contrast.measure == name.replace("_", " ")
    assert contrast.shared == pytest.approx(getattr(effect, name), rel=0.01)


@every_role
def test_draws_have_the_predicted_means(role):
    model, (X, _, _) = fitted(role), table(role, 2, 3)
    draws, means = model.sample(X, 4000, random_state=0), answers(model, X)
    means = means[:, 1] if role == "choice" else means
    assert (
        abs(draws.mean(axis=0) - means) < 4 * draws.std(axis=0) / 4000**0.5 + 0.05 * means
    ).all()
    if role == "choice":
        assert (draws.sum(axis=1) == 6).all()


@every_role
def test_a_weight_counts_as_repeats(role):
    X, y, _ = table(role, 1, 4, seed=3, prefix="new")
    again = X.assign(choice=X.choice + 100) if role == "choice" else X
    twice = fitted(role).adapt(X, y).adapt(again, y)
    assert_allclose(
        answers(fitted(role).adapt(X, y, 2), X), answers(twice, X), rtol=0.03, atol=0.01
    )


@every_role
def test_every_store_and_the_cluster_answer_alike(role, housed):
    plain, (X, y, _) = fitted(role), table(role, 3, 5, seed=4, prefix="new")
    parts = [
        dd.from_pandas(each.sample(frac=1, random_state=0), 3, sort=False)
        for each in (X.assign(y=y), X)
    ]
    shared = hs.cluster.predict(plain, *parts).compute(scheduler="sync").sort_index()
    writer, reader = housed(plain)
    for step in (lambda model: model.adapt(X, y), lambda model: model.forget("t1").refresh()):
        step(plain), step(writer)
        assert_allclose(answers(reader, X), answers(plain, X), rtol=1e-6)
        if shared is not None:
            assert_allclose(shared.prediction, plain.predict(X), rtol=1e-6)
        shared = None
    assert_array_equal(np.sort(reader.labels("new0")[role]), np.sort(X[role][X.task == "new0"]))


@every_role
def test_an_order_is_followed(role):
    X, y, _ = table(role, 25, 24, seed=5)
    model = estimator(role, order="visit", column_types=None).fit(X, y)
    X, y, scores = table(role, 3, 90, seed=6, prefix="new")
    past = X.visit < 70
    loss = -model.adapt(X[past], y[past]).log_likelihood(X[~past], y[~past]).sum()
    assert loss < -log_probability(role, X, y, scores)[~past].sum() + 0.25 * 60
    assert (model.changes().changed < 0.9).all()


@every_role
def test_commands_fit_predict_and_evaluate(role, tmp_path, capsys):
    X, y, _ = table(role, 30, 12)
    X.assign(y=y).to_csv(data := tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    roles = [str(data), "--task", "task", "--label", "y", f"--{role}", role, "--ignore", "visit"]
    saved, page, quick = str(tmp_path / "m.headstart"), tmp_path / "r.html", ["--effort", "linear"]
    assert main(["fit", *roles, *quick, "-o", saved]) == 0
    X.drop(columns="event", errors="ignore").to_csv(asked := tmp_path / "asked.csv", index=False)
    out = tmp_path / "out.csv"
    assert main(["predict", saved, str(asked), "-o", str(out)]) == 0
    assert_allclose(pd.read_csv(out).prediction, estimator(role).fit(X, y).predict(X), rtol=1e-3)
    capsys.readouterr()
    study = ["--shots", "0", "8", "--folds", "2", "--draws", "2", "--json", "--report", str(page)]
    assert main(["evaluate", *roles, *quick, *study]) == 0
    found = json.loads(capsys.readouterr().out)
    loss = "log_loss" if role in ("choice", "event") else "crps"
    assert min(found["summary"], key=lambda method: method[loss])["method"] == "transfer"
    assert found["verdict"][:30] in page.read_text()


def alike(role):
    """Tasks that do not differ, so that a model without random effects is right too."""
    rng, row = np.random.default_rng(0), np.arange(8000)
    X = pd.DataFrame(
        {"task": row // 200, "dose": rng.integers(2, size=len(row)), role: 1 + row % 5}
    )
    if role == "choice":
        utilities = (0.7 * X.dose.to_numpy() + rng.gumbel(size=len(X))).reshape(-1, 4)
        return X.assign(choice=row // 4), (utilities == utilities.max(axis=1)[:, None]).ravel()
    if role == "event":
        times, ends = rng.lognormal(0.7 * X.dose), rng.exponential(3, len(X))
        return X.assign(event=times < ends), np.minimum(times, ends)
    return X, rng.poisson(X.exposure * np.exp(0.7 * X.dose - 1))


@pytest.mark.parametrize("role", ["choice", "exposure", "event"])
def test_effects_are_those_of_statsmodels_and_scipy(role):
    """The figures are of statsmodels' ConditionalLogit and Poisson GLM on these rows."""
    X, y = alike(role)
    wanted = {"choice": 0.6373, "exposure": 0.7295}.get(role)
    if role == "event":
        arms = (
            stats.CensoredData.right_censored(y[at], ~X.event[at])
            for at in (X.dose == 0, X.dose == 1)
        )
        wanted = np.diff(np.log([stats.lognorm.fit(arm, floc=0)[2] for arm in arms]))[0]
    found = estimator(role, guard=0, column_types=None).fit(X, y).explain().set_index("feature")
    # A Gaussian stands for each set's intercept, which makes part-worths about 3% too large.
    assert found.shared["dose"] == pytest.approx(wanted, rel=0.04 if role == "choice" else 0.02)


def test_doubling_an_exposure_doubles_the_count():
    model, (X, _, _) = fitted("exposure", "full"), table("exposure", 3, 4)
    assert_allclose(model.predict(X.assign(exposure=2 * X.exposure)), 2 * model.predict(X))
    assert not model.predict_quantiles(X.assign(exposure=0), [0.5, 0.999]).any()


def test_a_count_that_is_small_for_its_exposure_says_little():
    row = {"task": "new", "dose": 0.0, "exposure": 1.0}
    usual = fitted("exposure").predict(row)
    assert fitted("exposure").adapt(row | {"exposure": 1e-3}, 0).predict(row) > 0.99 * usual
    assert fitted("exposure").adapt(row | {"exposure": 30}, 0).predict(row) < 0.4 * usual


def test_a_sets_rows_may_come_in_any_order_and_number():
    X, y, _ = table("choice", 2, 6, seed=7, prefix="new")
    mixed = np.random.default_rng(0).permutation(len(X))
    model = fitted("choice", "full").adapt(X, y)
    other = fitted("choice", "full").adapt(X.take(mixed), y[mixed])
    assert_array_equal(other.predict_proba(X.take(mixed)), model.predict_proba(X)[mixed])
    shares = X.assign(p=model.predict_proba(X)[:, 1], top=model.predict(X))
    assert_allclose(shares.groupby(["task", "choice"])[["p", "top"]].sum(), 1)
    assert X.groupby(["task", "choice"]).size().nunique() > 1 and X.dose.isna().any()
    picked = X.iloc[model.suggest(X, 2)].groupby(["task", "choice"]).size()
    assert len(picked) == 4 and picked.equals(X.groupby(["task", "choice"]).size()[picked.index])
    assert model.rank("new0", {"dose": [-1, 2, 0]}, 3).score.sum() == pytest.approx(1)


@pytest.mark.parametrize("shape", ["log-normal", "weibull"])
def test_the_median_is_right_with_most_times_censored(shape):
    rng, count = np.random.default_rng(0), 24_000
    X = pd.DataFrame({"task": np.arange(count) // 60, "dose": rng.normal(size=count)})
    errors = stats.norm(0, 0.8) if shape == "log-normal" else stats.gumbel_l(0, 0.7)
    levels = 3 + rng.normal(0, 0.3, 400)[X.task] + 0.5 * X.dose
    times, ends = np.exp(levels + errors.rvs(count, rng)), rng.exponential(11, count)
    X["event"] = times < ends
    assert X.event.mean() < 0.32
    model = hs.TransferRegressor("task", event="event", effort="medium", random_state=0)
    medians = model.fit(X, np.minimum(times, ends)).predict_quantiles(X[::7], [0.5])[:, 0]
    assert np.median(medians / np.exp(levels[::7] + errors.median())) == pytest.approx(1, abs=0.05)


def test_a_censored_row_is_sent_again_under_its_key():
    X, y, _ = table("event", 40, 10)
    model = estimator("event", key="visit").fit(X, y)
    row, medians = {"task": "new", "visit": 1, "dose": 0.0, "event": False}, []
    for event, time in (False, 1.0), (False, 60.0), (True, 61.0):
        medians.append(model.adapt(row | {"event": event}, time).predict_quantiles(row, [0.5]))
    assert medians[0] < medians[2] < medians[1]
    assert model.labels("new")[["event", "y"]].to_numpy().tolist() == [[True, 61.0]]


@pytest.mark.parametrize(
    ("role", "cell", "label", "message"),
    [
        ("trials", 3, 4, "more than the 3 trials"),
        ("trials", 2.5, 1, "whole number"),
        ("trials", None, 1, "a blank"),
        ("exposure", -1, 0, "an exposure is"),
        ("exposure", 0, 1, "nothing can happen"),
        ("exposure", 1, 0.5, "whole number"),
        ("event", 1, -1, "cannot be negative"),
        ("event", 2, 1, "true, yes or 1"),
        ("event", None, 1, "does not say"),
        ("choice", 99, 0, "no chosen row"),
        ("choice", 0, 1, "2 chosen rows"),
        ("choice", None, 0, "needs a set"),
    ],
)
def test_bad_input_names_its_row_and_loses_nothing(role, cell, label, message):
    model, (X, y, _) = fitted(role), table(role, 1, 2, prefix="new")
    X = pd.concat(
        [pd.DataFrame({"task": "new0", "dose": 1.0, role: cell}, ["bad"]), X.astype({role: object})]
    )
    before = model.labels()
    for call in model.adapt, estimator(role).fit:
        with pytest.raises(hs.InputError, match=message) as error:
            call(X, [label, *y])
        assert error.value.row == "bad"
    assert model.labels().equals(before)


def test_a_set_is_answered_once():
    model, (X, y, _) = fitted("choice"), table("choice", 1, 2, prefix="new")
    with pytest.raises(hs.InputError, match="already has a choice"):
        model.adapt(X, y).adapt(X, y)
    assert len(model.labels("new0")) == len(X)


def test_two_second_columns_are_refused():
    X, y, _ = table("trials", 5, 4)
    with pytest.raises(hs.InputError, match="trials and exposure"):
        hs.TransferRegressor("task", trials="trials", exposure="visit").fit(X, y)


def test_the_cdf_and_the_likelihood_agree_on_plain_numbers():
    X, y, _ = table("exposure", 20, 12)
    for likelihood, step in ("count", 1.0), ("normal", 1e-3):
        labels = y + (likelihood == "normal") * X.dose
        model = hs.TransferRegressor("task", likelihood=likelihood, effort="linear").fit(X, labels)
        below, reached = model.predict_cdf(X[:5], [2 - step, 2]).T
        assert_allclose(
            np.exp(model.log_likelihood(X[:5], [2] * 5)), (reached - below) / step, 0.01
        )
