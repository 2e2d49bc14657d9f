"""From scores to probabilities. Two classes have one score; more have a score each."""

import numpy as np
from scipy.special import expit, softmax

from headstart.compute import Array

_SUREST = 1e-12


def score_count(classes: int) -> int:
    return 1 if classes == 2 else classes


def probabilities(scores: Array) -> Array:
    """Class probabilities along the last axis, none of them exactly 0 or 1."""
    if scores.shape[-1] == 1:
        exact = expit(np.concatenate([-scores, scores], axis=-1))
    else:
        exact = softmax(scores, axis=-1)
    return exact.clip(_SUREST, 1 - _SUREST)


def log_loss(predicted: Array, labels: Array) -> Array:
    """Each row's loss."""
    return -np.log(predicted[np.arange(len(labels)), labels].clip(_SUREST))
