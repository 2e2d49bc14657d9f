"""The shared estimator base, the registry, and one folder per method."""
