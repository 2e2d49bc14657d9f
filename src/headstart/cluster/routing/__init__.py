"""Bring each task's labelled rows to its queries."""
