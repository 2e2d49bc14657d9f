"""What the prior consists of, and how it conditions and predicts."""
