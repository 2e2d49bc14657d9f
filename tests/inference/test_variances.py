import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from headstart.inference.variances import updated_variance


def test_its_fixed_point_maximises_the_evidence_under_an_inverse_gamma_prior():
    rng, target, strength = np.random.default_rng(0), 0.3, 3.0
    noises = rng.uniform(0.2, 2, 20)
    seen, variance = rng.normal(0, np.sqrt(2 + noises)), 1.0
    for _ in range(200):
        measured = variance / (variance + noises)
        variance = updated_variance(
            ((measured * seen) ** 2).sum(), measured.sum(), target, strength
        )

    def loss(v):
        return (np.log(v + noises) + seen**2 / (v + noises)).sum() + strength * (
            np.log(v) + target / v
        )

    assert variance == pytest.approx(minimize_scalar(loss, bounds=(0.01, 20)).x, rel=1e-4)
