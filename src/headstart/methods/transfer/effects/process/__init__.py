"""A task's Gaussian process, over its columns or over time."""
