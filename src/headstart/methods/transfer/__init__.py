"""The default model: shared non-linear effects, and a learned mixture prior on each task's own."""

from headstart.methods.transfer.classifier import TransferClassifier
from headstart.methods.transfer.regressor import TransferRegressor

__all__ = ["TransferClassifier", "TransferRegressor"]
