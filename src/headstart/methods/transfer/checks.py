"""Checks on the parts of a transfer prior that was read from a file."""

import numpy as np

from headstart.core.checks import (
    LARGEST,
    check_array,
    check_design,
    check_numbers,
    check_positions,
    require,
)
from headstart.encoding.columns import Column
from headstart.inference.mixture import Mixture
from headstart.methods.transfer.correction import Correction
from headstart.methods.transfer.forest import Forest
from headstart.methods.transfer.shared import SharedEffects
from headstart.methods.transfer.votes import BANDWIDTHS

_LINEAR_CLUES = 9 + 2 * (BANDWIDTHS + 1)  # as stacked by `Neighbourhood.clues`


def check_shared(shared: SharedEffects, columns: list[Column], scores: int) -> None:
    check_design(shared.design, columns)
    width, added = len(shared.design), 0
    if (expansion := shared.expansion) is not None:
        check_positions(expansion.pairs, (2, None), width, "interactions")
        check_numbers(expansion.scales, (width,), "smooth effects")
        check_numbers(expansion.centres, (None, width), "smooth effects")
        added = len(expansion)
    check_numbers(shared.weights, (scores, width + added), "shared weights")
    for category in shared.levels:
        require(0 <= category.slot < len(columns) and len(category.effects), "level effects")
        levels = len(columns[category.slot].levels)
        check_numbers(category.effects, (levels, scores), "level effects")
    _check_forest(shared.forest)


def check_mixture(mixture: Mixture, least_components: int) -> None:
    """The shapes were compared with one another when the prior was built."""
    check_numbers(mixture.weights, (None,), "mixture weights", least=0)
    require(len(mixture) >= least_components and mixture.weights.all(), "mixture weights")
    check_numbers(mixture.means, (None,) * 3, "mixture means")
    check_numbers(mixture.loadings, (None, None), "loadings")
    check_numbers(covariances := mixture.covariances, (None,) * 4, "covariances")
    require(covariances.size, "covariances")
    rounding = 1e-8 * np.abs(covariances).max(axis=(2, 3), keepdims=True)
    require((np.abs(covariances - covariances.mT) <= 100 * rounding).all(), "covariances")
    # This raises a kind of ValueError unless every matrix is a covariance.
    np.linalg.cholesky(covariances + rounding * np.eye(covariances.shape[-1]))


def check_correction(correction: Correction, columns: int, width: int) -> None:
    near = correction.neighbourhood
    check_positions(near.terms, (None,), width, "correction")
    check_positions(near.level_slots, (None,), columns, "correction")
    check_numbers(correction.weights, (_LINEAR_CLUES,), "correction")
    require(0 <= near.scale <= LARGEST and 0 < correction.most_labels < 2**31, "correction")
    _check_forest(correction.forest)


def _check_forest(forest: Forest | None) -> None:
    """Its owner has checked the columns that it splits on, and its number of outputs."""
    if forest is not None:
        check_array(forest.columns, np.int32, (None, None), "trees")
        check_array(forest.thresholds, np.float64, (None, None), "trees")
        check_numbers(forest.leaves, (None, None), "trees")
