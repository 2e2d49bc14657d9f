import math

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from headstart.methods.naive_bayes.diagnostics import effective_size, split_r_hat
from headstart.methods.naive_bayes.hyperprior import Curves
from headstart.methods.naive_bayes.slice_sampling import dirichlet_chain, slice_step

NORMAL, GAMMA, CAUCHY, TWO_PEAKS, FLAT, UNDEFINED = range(6)


@numba.njit
def log_density(x, kind):
    if kind == GAMMA:
        return math.log(x) - x if x > 0 else -math.inf
    two_peaks = np.logaddexp(-0.5 * (x - 2) ** 2, -0.5 * (x + 2) ** 2)
    return (-0.5 * x * x, 0.0, -math.log1p(x * x), two_peaks, 0.0, math.nan)[kind]


@numba.njit
def advance(kind, starts, steps, rng):
    ends = starts.copy()
    for chain in range(len(ends)):
        for _ in range(steps):
            ends[chain] = slice_step(log_density, kind, ends[chain], 1.0, rng)
    return ends


@pytest.mark.parametrize(
    ("kind", "cdf"),
    [
        (NORMAL, stats.norm.cdf),
        (GAMMA, stats.gamma(2).cdf),
        (CAUCHY, stats.cauchy.cdf),
        (TWO_PEAKS, lambda x: (stats.norm.cdf(x - 2) + stats.norm.cdf(x + 2)) / 2),
    ],
)
def test_independent_chains_end_in_the_distribution(kind, cdf):
    ends = advance(kind, np.ones(4000), 100, np.random.default_rng(0))
    assert stats.kstest(ends, cdf).pvalue > 0.001


def test_a_flat_density_takes_a_bounded_step():
    assert 0 < abs(advance(FLAT, np.zeros(100), 1, np.random.default_rng(0))).max() <= 32


@pytest.mark.parametrize("kind", [GAMMA, UNDEFINED])
def test_a_start_outside_the_support(kind):
    with pytest.raises(ValueError, match="must start where the log density is finite"):
        advance(kind, -np.ones(1), 1, np.random.default_rng(0))


def chain(counts, draws, rng):
    curves = Curves(np.c_[counts, counts.sum(axis=1)]).of(counts)
    return dirichlet_chain(curves, np.ones(counts.shape[1]), (2.0, 1.0), 1.0, 50, draws, rng)


def test_the_tabulated_density_matches_scipy():
    rng = np.random.default_rng(0)
    counts = rng.integers(60, size=(5, 3))
    logs, densities = chain(counts, 30, rng)
    exact = [
        stats.dirichlet_multinomial.logpmf(counts, mass, counts.sum(axis=1)).sum()
        + stats.norm.logpdf(np.log(mass.sum()), 2, 1)
        + np.log(mass / mass.sum()).sum()
        for mass in np.exp(logs)
    ]
    assert_allclose(np.diff(densities), np.diff(exact), atol=1e-4)


def test_simulation_based_calibration():
    """The truth, drawn from the prior, must rank uniformly among the posterior's draws."""
    rng, ranks = np.random.default_rng(0), []
    for _ in range(500):
        mean, alpha = rng.dirichlet(np.ones(3)), np.exp(rng.normal(2, 1))
        counts = rng.multinomial(15, rng.dirichlet(alpha * mean, size=4))
        mass = np.exp(chain(counts, 9 * 15, rng)[0][::15])
        total = mass.sum(axis=1)
        ranks.append([(total < alpha).sum(), (mass[:, 0] / total < mean[0]).sum()])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column, minlength=10)).pvalue > 0.001


def test_diagnostics_on_an_autoregression():
    noise = np.random.default_rng(0).normal(size=(4, 4000, 20))
    draws = signal.lfilter([1], [1, -0.6], noise, axis=1)
    assert effective_size(draws).mean() == pytest.approx(16_000 * 0.4 / 1.6, rel=0.08)
    assert (
        split_r_hat(draws).max()
        < 1.01
        < 1.2
        < split_r_hat(draws + np.arange(4)[:, None, None]).min()
    )
