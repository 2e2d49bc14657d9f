"""Users' tables and cells, as frames, texts, numbers and times."""
