"""Gaussian processes: their kernels, a dense solver, and a state-space one."""
