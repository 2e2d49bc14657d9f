"""What every estimator shares, and the contracts that a method fulfils."""
