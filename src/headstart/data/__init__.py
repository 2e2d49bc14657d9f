"""Encoded rows, which are all that a method sees of a table."""
