"""The default model: shared non-linear effects, and a learned mixture prior on each task's own."""

from headstart.methods.transfer.estimator import TransferClassifier

__all__ = ["TransferClassifier"]
