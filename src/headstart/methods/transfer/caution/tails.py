"""How often a number is an outlier. It changes the likelihood."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from headstart.compute import Array
from headstart.inference import ep
from headstart.inference.likelihoods.noisy import Noisy
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.training import Training

_ROWS = 4000
_ASSUMED_ROWS = 50  # how many rows the usual tails are worth


def learn(training: Training) -> Training:
    """Each row is judged by the scores that its task's other rows give it."""
    sample, usual = training.sample, training.likelihood
    if not isinstance(usual, Noisy):
        return training
    (loss := MarginalLoss(sample, training.held_out, training.fit.own_variances)).review()
    rows = sample.evenly(_ROWS)
    observed = loss.marginal.observed
    targets, weights = observed.targets[rows].copy(), observed.weights[rows]
    means, variances = loss.offset[rows], loss.variance[rows].copy()

    def objective(parameters: Array) -> tuple[float, Array]:
        shares, moved = softmax(parameters[1:]), means + np.array([0, parameters[0]])
        parts = [
            ep.tilted(observed.branch, np.c_[[noise, 1.0, *rest]], targets, moved, variances)
            for noise, _, *rest in observed.parameters.T
        ]
        # The kernel gives a density in units of its first noise.
        units = np.sqrt(observed.parameters[0, 0] / observed.parameters[0])[:, None]
        units = np.where(usual.is_exact(targets), units, 1)
        joint = shares[:, None] * units * np.exp([part[0] for part in parts]) + 1e-300
        blame = weights * joint / joint.sum(axis=0)
        counts = blame.sum(axis=1) + _ASSUMED_ROWS * usual.tails
        fit = weights @ np.log(joint.sum(axis=0)) + _ASSUMED_ROWS * usual.tails @ np.log(shares)
        by_noise = (blame * [part[1][:, 1] for part in parts]).sum()
        return -fit, -np.r_[by_noise, counts - counts.sum() * shares]

    start = np.r_[0, np.log(usual.tails)]
    bounds = [(-1.0, 1.0), (0.0, 0.0), *[(-14.0, -0.5)] * (len(start) - 2)]
    best = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 20}).x
    noise = usual.noise * float(np.exp(best[0]))
    likelihood = replace(cast(Any, usual), noise=noise, tails=softmax(best[1:]))
    return replace(training, sample=replace(sample, likelihood=likelihood))
