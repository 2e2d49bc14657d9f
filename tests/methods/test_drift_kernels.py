"""The mathematics of drift and of sudden changes, against plain versions."""

from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, multivariate_t
from sklearn.gaussian_process.kernels import Matern

from headstart.inference import ep
from headstart.inference.compiled import tilts
from headstart.inference.likelihoods.likelihood import Bernoulli
from headstart.inference.mixture import Mixture
from headstart.inference.processes.basis import IN_TIME, Basis
from headstart.inference.processes.filtering import Belief, Dynamics, Filters, advance
from headstart.inference.processes.state_space import StateSpace
from headstart.inference.processes.time_kernels import (
    FADING,
    LEVEL,
    SEASON,
    SLOPES,
    SMOOTH,
    TREND,
    TURN,
    WALK,
    Located,
    TimeKernel,
)
from headstart.methods.transfer.effects.process.drift_evidence import DriftEvidence
from headstart.methods.transfer.effects.process.evidence import Residuals
from headstart.methods.transfer.model.changes import AGES, Segments

PARTS = [
    (FADING, LEVEL, 0.5, 0.3),
    (SMOOTH, LEVEL, 1.2, 0.1),
    (WALK, LEVEL, 0.1, 1.0),
    (TREND, LEVEL, 0.02, 0.2),
    (TURN, LEVEL, 0.03, 0.1),
    (FADING, SLOPES, 0.7, 0.2),
    (FADING, SEASON, 0.4, 0.05),
]
KERNEL = TimeKernel(*map(np.array, zip(*PARTS, strict=True)))


def rows_at(times, rng):
    """With the origin at 0, two slopes, and a season of four phases."""
    points = np.column_stack([times, times, np.ones(len(times)), rng.normal(size=(len(times), 2))])
    phases = rng.integers(4, size=(len(times), 1)).astype(np.float32)
    return Located(points, phases, np.array([0, len(times)]))


def plain_kernel(kernel, one, other):
    """Trends are sums over a fine grid of their slopes."""
    s, t, total = one.points[:, :1], other.points[:, :1], 0
    step = max(s.max(), t.max()) / 1500
    grid = (np.arange(1500) + 0.5) * step
    loads = 1, one.points[:, 3:] @ other.points[:, 3:].T, one.codes == other.codes.T
    for shape, loading, variance, rate in kernel.parameters.reshape(-1, 4):
        found = np.minimum(s, t.T)
        if shape in (FADING, SMOOTH):
            found = Matern((3**0.5 if shape else 1) / rate, nu=0.5 + shape)(s, t)
        elif shape != WALK:
            slopes = np.exp(-rate * abs(grid[:, None] - grid))
            slopes -= (shape == TURN) * np.exp(-rate * (grid[:, None] + grid))
            before, after = ((end - grid + step / 2).clip(0, step) for end in (s, t))
            found = before @ slopes @ after.T
        total += variance * found * loads[int(loading)]
    return total


def test_the_dense_basis_gives_the_plain_kernel():
    rng = np.random.default_rng(0)
    known, asked = (rows_at(rng.uniform(0, end, 12), rng) for end in (20, 40))
    basis = Basis(IN_TIME, KERNEL.parameters, known, 13)
    here, there = basis.at_known, basis.at(asked)
    assert_allclose(here @ here.T, plain_kernel(KERNEL, known, known), atol=2e-3)
    assert_allclose(there @ here.T, plain_kernel(KERNEL, asked, known), atol=2e-3)
    factor, rest = basis.unexplained(asked, there[:, 1:], slice(None))
    assert_allclose((factor**2).sum(axis=1) + rest**2, there[:, 0] ** 2, atol=1e-9)
    whole = there[:, 1:] @ there[:, 1:].T + factor @ factor.T
    assert_allclose(whole, plain_kernel(KERNEL, asked, asked), atol=2e-3)


def test_paths_of_the_state_space_have_the_kernels_covariance():
    rng, count = np.random.default_rng(0), 40_000
    rows = rows_at(times := np.sort(rng.uniform(0, 20, 8)), rng)
    paths = StateSpace(KERNEL, 2, [4]).paths(rows, np.diff(times, prepend=0), rng, count)
    wanted = plain_kernel(KERNEL, rows, rows)
    errors = np.sqrt((np.outer(*[wanted.diagonal()] * 2) + wanted**2) / count)
    assert (abs(np.cov(paths) - wanted) < 4 * errors).all()


def test_the_kalman_filter_agrees_with_the_dense_solver_at_uneven_and_tied_times():
    rng, noise, space = np.random.default_rng(0), 0.3, StateSpace(KERNEL, 2, [4])
    times = np.r_[0, np.sort(rng.uniform(0, 20, 39).round())]
    known, asked = rows_at(times, rng), rows_at(times[-1] + np.array([0, 0.5, 3, 30]), rng)
    basis = Basis(IN_TIME, KERNEL.parameters, known, 41)
    here, there = basis.at_known, basis.at(asked)
    labels = here @ rng.normal(size=41) + rng.normal(0, noise**0.5, 40)
    gram = here @ here.T + noise * np.eye(40)
    gain = np.linalg.solve(gram, here @ there.T).T

    features, scales = np.zeros((40, 2, len(space))), np.outer([1, 0], np.ones(len(space)))[None]
    features[:, 0] = space.loadings(known)
    rows = features, np.column_stack([labels, labels]), np.ones(40), known.starts
    observed = ep.Observations(*rows, tilts.NORMAL, np.array([[noise], [1.0]]))
    prior = Belief(np.zeros(1), 0 * scales, (scales * space.start)[..., None] * np.eye(len(space)))
    gaps, dynamics = np.diff(times, prepend=0), Dynamics(prior, space.partners, scales, 1e-30)
    found = advance(Filters.start(prior), dynamics, observed, space.steps(gaps), gaps > 0).merged()

    ahead = space.ahead(asked, asked.points[:, 0] - times[-1])
    variances = ahead[:, 0] ** 2 + (ahead[:, 1:] @ found.covariances[0, 0] * ahead[:, 1:]).sum(1)
    assert_allclose(ahead[:, 1:] @ found.means[0, 0], gain @ labels, atol=1e-3)
    assert_allclose(variances, (there @ there.T - gain @ here @ there.T).diagonal(), rtol=1e-3)
    density = multivariate_normal(cov=gram).logpdf(labels) + 20 * np.log(noise)
    assert found.log_joint[0] == pytest.approx(density, abs=0.01)


@pytest.mark.parametrize("scaled", [False, True], ids=["normal", "Student's"])
def test_the_drift_evidence_matches_scipy_and_its_gradient_matches_differences(scaled):
    rng, starts = np.random.default_rng(0), np.cumsum([0, 8, 5, 8, 2, 8])
    residuals = Residuals(rng.normal(size=31), np.full(31, 0.5), rng.normal(size=(31, 3)))
    rows = rows_at(rng.uniform(0, 5, 31), rng)
    terms = rows.points[:, 3:]
    evidence = DriftEvidence(starts, residuals, rows.points[:, 0], terms, rows.codes, scaled, 999)
    evidence.kernel, logs = KERNEL.where(KERNEL.shapes != TURN), rng.normal(-0.5, 0.5, 19)
    slopes, noise, white, white_slopes, freedom = np.exp(logs[:5])
    kernel, multiples = evidence._unpacked(logs)

    def plain_loss(at):
        points = rows.points[at] * np.r_[1, 1, 1, np.sqrt(multiples)]
        own, located = residuals.own[at, 1:], Located(points, rows.codes[at], None)
        noises = noise * evidence.white[0, 0, 0] + white + white_slopes * (terms[at] ** 2).mean(1)
        covariance = slopes * own @ own.T + np.diag(noises) + plain_kernel(kernel, located, located)
        less_first = np.eye(len(own))[1:] - np.eye(1, len(own))
        shape, changes = less_first @ covariance @ less_first.T, less_first @ residuals.values[at]
        density = (
            multivariate_t(shape=shape, df=freedom) if scaled else multivariate_normal(cov=shape)
        )
        return -density.logpdf(changes) - len(changes) * np.log(2 * np.pi) / 2

    losses, gradient = evidence.losses(logs)
    assert_allclose(losses, [plain_loss(slice(*ends)) for ends in pairwise(starts)], atol=1e-3)
    totals = [[evidence.losses(logs + s * h)[0].sum() for s in (-1, 1)] for h in 1e-5 * np.eye(19)]
    assert_allclose(gradient, np.diff(totals)[:, 0] / 2e-5, atol=1e-3, rtol=1e-3)


def test_the_last_change_matches_a_sum_over_every_way_to_cut_a_task():
    """The reference integrates each segment's one weight on a grid."""
    rng, count, hazard = np.random.default_rng(0), 16, 0.05
    slopes, times = rng.normal(size=count), rng.permutation(count).astype(float)
    labels = ((slopes > 0) == (times >= 10)) * 1.0
    rows = slopes[:, None, None], labels[:, None], np.ones(count), np.array([0, count])
    observed = ep.Observations(*rows, *Bernoulli().compiled)
    prior = Mixture.gaussian(np.zeros((1, 1)), np.ones((1, 1)))
    segments = Segments(prior, observed, times)
    last = segments.last_change(hazard)

    grid, ages = np.linspace(-8, 8, 1601), count - 1 - times
    fits = -np.logaddexp(0, -np.outer((2 * labels - 1) * slopes, grid))
    density = -(grid**2) / 2 - logsumexp(-(grid**2) / 2)
    places = AGES[1:][AGES[1:] < count]
    middles = ((AGES[:-1] + AGES[1:]) / 2)[: len(places) + 1]
    chances = 1 - np.exp(-hazard * np.diff(middles))
    joint, means = np.zeros((2, len(places) + 2))
    for cuts in map(np.array, product([False, True], repeat=len(places))):
        edges = [0, *places[cuts], count]
        each = [density + fits[(ages >= a) & (ages < b)].sum(axis=0) for a, b in pairwise(edges)]
        mass = np.exp(logsumexp(each, axis=1).sum()) * np.where(cuts, chances, 1 - chances).prod()
        joint[1 + np.argmax([*cuts, True])] += mass
        means[1 + np.argmax([*cuts, True])] += mass * np.exp(each[0] - logsumexp(each[0])) @ grid

    # Expectation propagation is within about a hundredth on so few labels.
    assert_allclose(last.probabilities[:, 0], joint / joint.sum(), atol=0.01)
    assert_allclose(last.log_evidence, np.log(joint.sum()), atol=0.03)
    assert_allclose(segments.posteriors(last).means[0], means.sum() / joint.sum(), atol=0.02)
    assert last.probabilities[-1, 0] < 0.5
