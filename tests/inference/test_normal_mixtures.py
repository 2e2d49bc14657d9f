import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import norm

from headstart.inference.normal_mixtures import below, quantiles_of

LEVELS = np.array([0.001, 0.05, 0.1, 0.33, 0.5, 0.9, 0.999])


def mixtures(parts, apart, widths, rows=30):
    rng = np.random.default_rng(parts)
    shares, (means, logs) = rng.dirichlet(np.ones(parts), rows), rng.normal(size=(2, rows, parts))
    return np.dstack([shares, apart * means, np.exp(widths * logs)])


def probability(point, mixture):
    return mixture[:, 0] @ norm.cdf(point, mixture[:, 1], mixture[:, 2])


def test_one_part_has_a_normals_quantiles():
    parts = mixtures(1, apart=5, widths=2)
    expected = norm.ppf(LEVELS, parts[..., 1], parts[..., 2])
    assert_allclose(quantiles_of(parts, LEVELS), expected, rtol=1e-6)


def test_quantiles_match_scipys_root_finder():
    parts = mixtures(9, apart=1, widths=0.5, rows=8)

    def root(mixture, level):
        return brentq(lambda point: probability(point, mixture) - level, -50, 50)

    expected = [[root(mixture, level) for level in LEVELS] for mixture in parts]
    assert_allclose(quantiles_of(parts, LEVELS), expected, atol=1e-4)


@pytest.mark.parametrize(("parts", "apart", "widths"), [(2, 100, 0), (5, 0, 4), (27, 10, 2)])
def test_quantiles_of_mixtures_with_gaps_and_spikes_have_their_levels(parts, apart, widths):
    parts = mixtures(parts, apart, widths, rows=100)
    found = quantiles_of(parts, LEVELS)
    reached = norm.cdf(found[:, None], parts[..., 1:2], parts[..., 2:])
    reached = np.einsum("np,npl->nl", parts[..., 0], reached)
    assert_allclose(reached, np.broadcast_to(LEVELS, found.shape), atol=1e-4)
    assert_allclose(below(parts, found[:, 3]), reached[:, 3], atol=1e-6)


def test_levels_may_repeat_nearly_tie_and_come_in_any_order():
    parts, levels = mixtures(9, apart=3, widths=1), np.array([0.9, 0.1, 0.5 + 1e-13, 0.5, 0.1])
    found = quantiles_of(parts, levels)
    assert (np.diff(found[:, np.argsort(levels)]) >= 0).all()
    alone = np.hstack([quantiles_of(parts, level[None]) for level in levels])
    assert_allclose(found, alone, atol=1e-3)
