"""Gaussian terms that come from a task's own labelled rows."""
