"""Add labels to a fitted model, and learn its prior again."""
