import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from simulated import people, split
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.naive_bayes import CategoricalNB

import headstart as hs


def coded(tasks, rows, seed=0, groups=1, prefix="t"):
    """Four features of three levels, whose tables are shared within each group of tasks."""
    tables = np.random.default_rng(9).dirichlet([2, 2, 2], (groups, 2, 4))
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(tasks), rows)
    y = rng.integers(2, size=len(owner))
    codes = (rng.random((len(y), 4, 1)) > tables[owner % groups, y].cumsum(axis=2)).sum(axis=2)
    return pd.DataFrame(codes).assign(person=[f"{prefix}{n}" for n in owner]), pd.Series(y)


def bayes(**settings):
    return hs.HierarchicalNaiveBayes("person", random_state=0, **settings)


def adapted_chances(model, own_rows=40):
    X_new, y_new = coded(1, own_rows, seed=1, prefix="new")
    return model.fit(*coded(3, 100)).adapt(X_new, y_new).predict_proba(X_new)


@pytest.mark.parametrize("baseline", [hs.TargetOnly, hs.Pooled])
def test_baselines_match_scikit_learn(baseline):
    X, y = X_new, y_new = coded(1, 40, seed=1, prefix="new")
    if baseline is hs.Pooled:
        X, y = (pd.concat(parts) for parts in zip(coded(3, 100), (X_new, y_new), strict=True))
    rates = (np.bincount(y) + 0.5) / (len(y) + 1)
    theirs = CategoricalNB(alpha=0.5, class_prior=rates, min_categories=3).fit(X[[0, 1, 2, 3]], y)
    ours = adapted_chances(baseline("person", model="naive-bayes", smoothing=0.5))
    assert_allclose(ours, theirs.predict_proba(X_new[[0, 1, 2, 3]]))


def test_a_tight_hyperprior_is_flat_and_a_loose_one_is_target_only():
    tight, loose = (bayes(concentration=each, concentration_spread=0.01) for each in (1e7, 1e-4))
    flat = adapted_chances(hs.Pooled("person", model="naive-bayes"))
    # Nine blocks each add a log-rate error of about 0.15 / sqrt(256); a probability gets a quarter.
    assert_allclose(adapted_chances(tight), flat, atol=4 * np.sqrt(9) * 0.15 / 16 / 4)
    alone = adapted_chances(hs.TargetOnly("person", model="naive-bayes", smoothing=0), 200)
    assert_allclose(adapted_chances(loose, 200), alone, atol=1e-3)


@pytest.mark.parametrize("own", [(0, 0), (1, 5), (30, 2)], ids=["prior", "agrees", "contradicts"])
def test_the_predictive_matches_integration(own):
    sources = [(4, 36), (5, 35)]
    mean, log_alpha = np.meshgrid(np.linspace(0.001, 0.999, 400), np.linspace(-6, 11, 400))
    no, yes = np.exp(log_alpha) * (1 - mean), np.exp(log_alpha) * mean
    weight = stats.norm.pdf(log_alpha, np.log(20), 1.5)
    for counts in [*sources, own]:
        weight = weight * stats.betabinom.pmf(counts[1], sum(counts), yes, no)
    exact = np.average((yes + own[1]) / (yes + no + sum(own)), weights=weight)

    X = pd.DataFrame({"person": np.repeat(["a", "b"], 40)})
    y = np.concatenate([np.repeat([0, 1], counts) for counts in sources])
    new, estimates = pd.DataFrame({"person": ["new"] * (sum(own) + 1)}), []
    for seed in range(20):
        model = bayes().set_params(random_state=seed).fit(X, y)
        estimates.append(model.adapt(new[1:], np.repeat([0, 1], own)).predict_proba(new)[0, 1])
    assert np.std(estimates) < 0.02
    assert abs(np.mean(estimates) - exact) < 4 * stats.sem(estimates)


def test_explain_shows_which_parameters_are_shared():
    X, y = coded(12, 150)
    X[0] = (X[0] + X.index // 150) % 3
    model = bayes().fit(X, y)
    concentration = model.explain().groupby("feature").concentration.min()
    assert concentration["x0"] * 4 < concentration.drop("x0").min()
    assert model.diagnostics_.r_hat.max() < 1.05 < 100 < model.diagnostics_.effective_size.min()


def test_groups_are_found_and_help():
    sources, new = coded(18, 100, groups=3), coded(60, 60, seed=1, groups=3, prefix="new")
    X_new, y_new, X_query, y_query = split(*new, 8)
    plain, clustered = (bayes(clustered=each).fit(*sources).adapt(X_new, y_new) for each in (0, 1))
    assert clustered.n_groups_ == 3
    losses = [log_loss(y_query, model.predict_proba(X_query)) for model in (clustered, plain)]
    assert losses[0] < 0.95 * losses[1]
    assert clustered.predict_interval(X_query[:3]).shape == (3, 2, 2)
    assert bayes(clustered=True).fit(*coded(18, 100)).n_groups_ == 1


def test_blanks_and_task_descriptors_are_left_out():
    X, y = people()
    model = bayes().fit(X.assign(town=X.person.str[-1]), y)
    assert "town" not in set(model.explain().feature)
    blank = pd.DataFrame({"person": ["p0"]}).reindex(columns=[*X, "town"])
    assert_allclose(model.predict_proba(blank)[0], model.explain("p0").own[:2])


def test_poor_chains_say_what_to_do():
    with pytest.warns(ConvergenceWarning, match="draws=40"):
        bayes(draws=10).fit(*people())
