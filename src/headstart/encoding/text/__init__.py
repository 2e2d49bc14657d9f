"""Words, tags and embeddings."""
