"""Signs that a table is not what the user meant, or too large to take."""
