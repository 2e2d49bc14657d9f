"""Learn a prior, at `fit` and again at each `refresh`."""
