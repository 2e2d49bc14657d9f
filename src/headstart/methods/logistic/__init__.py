"""Logistic regression with a Gaussian prior on each task's weights."""

from headstart.methods.logistic.estimator import LearnedPriorLogistic

__all__ = ["LearnedPriorLogistic"]
