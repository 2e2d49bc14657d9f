"""The sample, and the solvers that every part is learned with."""
