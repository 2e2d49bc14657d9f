"""Nearest neighbours, with the sources' rows relabelled as virtual rows of the target."""

from headstart.methods.knn.estimator import VirtualInstanceKNN

__all__ = ["VirtualInstanceKNN"]
