"""A model that lives in SQLite or PostgreSQL, where many processes share it."""
