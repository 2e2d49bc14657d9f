"""Files to frames. Text formats give cells of text, which `encoding` types."""
