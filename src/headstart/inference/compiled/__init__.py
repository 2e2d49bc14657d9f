"""The inner loops of expectation propagation, and all use of numba's internals."""
