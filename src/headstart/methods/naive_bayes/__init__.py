"""Naive Bayes models whose parameters share a hyperprior."""

from headstart.methods.naive_bayes.estimator import HierarchicalNaiveBayes

__all__ = ["HierarchicalNaiveBayes"]
