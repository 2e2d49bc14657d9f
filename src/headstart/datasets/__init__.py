"""Simulated tables to try the library on."""

from headstart.datasets.meetings import make_meetings

__all__ = ["make_meetings"]
