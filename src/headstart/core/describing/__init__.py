"""What an estimator says about its settings, its effects and a table."""
