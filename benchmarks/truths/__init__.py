"""Simulated tables whose answer is known, and the judging of a model on them."""
