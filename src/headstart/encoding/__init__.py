"""Frames to stored rows, and stored rows to the terms that models take."""
