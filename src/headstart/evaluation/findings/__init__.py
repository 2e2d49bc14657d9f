"""From losses to curves, comparisons and a verdict."""
