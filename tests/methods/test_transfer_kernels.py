"""The smaller kernels against plain versions and outside references."""

import lightgbm
import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import expit

from headstart.inference import ep
from headstart.inference.draws import most_informative
from headstart.inference.likelihoods.likelihood import Bernoulli
from headstart.methods.transfer.adjust.neighbourhood import BANDWIDTHS, neighbour_votes
from headstart.methods.transfer.fit import empirical_bayes
from headstart.methods.transfer.fit.empirical_bayes import Hyperprior
from headstart.methods.transfer.mean.interactions import Interactions
from headstart.methods.transfer.mean.smooth import Smooth
from headstart.methods.transfer.mean.trees.forest import from_lightgbm


def test_a_forest_predicts_as_lightgbm_does():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 5)).round(1), rng.integers(3, size=300)
    settings = {"objective": "multiclass", "num_class": 3, "max_depth": 4, "verbose": -1}
    booster = lightgbm.train({**settings, "num_threads": 1}, lightgbm.Dataset(X, y), 10)
    forest = from_lightgbm(booster.dump_model(), 4)
    for rows in (X, X[:3]):  # a few rows have a kernel of their own
        assert_allclose(forest.predict(rows), booster.predict(rows, raw_score=True, num_threads=1))


def test_the_shared_scores_match_their_definitions():
    rng = np.random.default_rng(0)
    matrix, weights, offset = rng.normal(size=(7, 4)), rng.normal(size=(2, 5)), rng.normal(size=2)
    pairs, scales, centres = rng.integers(4, size=(2, 5)), rng.random(3), rng.normal(size=(5, 3))
    products = matrix[:, pairs].prod(axis=1)
    bumps = np.exp(-cdist(matrix[:, :3] * scales, centres, "sqeuclidean"))
    for stage, terms in (
        (Interactions(pairs, weights, offset), products),
        (Smooth(scales, centres, weights, offset), bumps),
    ):
        assert_allclose(stage.score(None, matrix), terms @ weights.T + offset)


def test_votes_match_a_plain_version():
    rng = np.random.default_rng(0)
    points, asked = rng.normal(0, 0.3, (9, 2)), rng.normal(0, 0.3, (4, 2))
    levels, asked_levels = np.float32(np.arange(9)[:, None] % 4), np.float32([[0], [1], [-1], [7]])
    labels, fitted = np.arange(9, dtype=np.int32) % 3, rng.dirichlet([1, 1, 1], 9)
    known = points, levels, np.array([0, 9]), labels, (weights := rng.random(9)), fitted
    seen, expected, variance, nearest = neighbour_votes(
        *known, asked, asked_levels, np.array([0, 4])
    )
    distances = cdist(asked, points, "sqeuclidean")
    gaussians = [np.exp(-distances * 3 ** (band + 1)) for band in range(BANDWIDTHS)]
    kernels = np.stack([*gaussians, asked_levels == levels.T], axis=1) * weights
    assert_allclose(seen, kernels @ np.eye(3)[labels], atol=1e-8)
    assert_allclose(expected, kernels @ fitted, atol=1e-8)
    assert_allclose(variance, kernels @ (fitted * (1 - fitted)), atol=1e-8)
    assert_allclose(nearest, distances.reshape(4, 3, 3).min(axis=1))


def test_suggestions_skip_settled_rows_and_repeats():
    one, other = np.random.default_rng(0).normal(size=(2, 256))
    chances = expit(np.array([0 * one, 6 * one, 6 * one, 3 * other, 8 + one]))
    draws = np.stack([1 - chances, chances], axis=2)
    assert most_informative(draws, np.array([0, 5]), 2).tolist() == [1, 3]


def drawn_tasks(weights, rows, rng):
    features = rng.normal(size=(len(weights) * rows, 1, 2))
    chances = expit((features[:, 0] * np.repeat(weights, rows, axis=0)).sum(axis=1))
    labels = (rng.random(len(chances)) < chances).astype(float)
    starts, once = np.arange(len(weights) + 1) * rows, np.ones(len(labels))
    tasks = ep.Observations(features, labels[:, None].copy(), once, starts, *Bernoulli().compiled)
    assumed = Hyperprior(
        np.zeros((1, 2)), np.full((1, 2), 10.0), np.ones((1, 2)), np.arange(2), True
    )
    independent = empirical_bayes.learn_independent(tasks, assumed)
    return tasks, empirical_bayes.learn_correlated(tasks, independent, assumed, 5)


def test_the_prior_is_recovered():
    rng, mean, covariance = np.random.default_rng(0), [1, -0.5], np.array([[1, 0.5], [0.5, 0.6]])
    _, learned = drawn_tasks(rng.multivariate_normal(mean, covariance, 2000), 20, rng)
    # Twenty rows measure a task's weight with a variance of about 0.5, on top of the prior's 1.
    assert_allclose(learned.means[0, 0], mean, atol=4 * np.sqrt(1.5 / 2000))
    assert_allclose(learned.covariances[0, 0], covariance, atol=4 * 1.5 * np.sqrt(2 / 2000))


def test_groups_are_recovered():
    rng = np.random.default_rng(0)
    weights = np.repeat([[2, 0], [-2, 1]], [600, 200], axis=0) + rng.normal(0, 0.3, (800, 2))
    groups = empirical_bayes.learn_groups(*drawn_tasks(weights, 20, rng), 2, 5)
    order = np.argsort(-groups.weights)
    assert_allclose(groups.weights[order], [0.75, 0.25], atol=0.03)
    assert_allclose(groups.means[order, 0], [[2, 0], [-2, 1]], atol=0.3)
