"""Mathematics on plain arrays, batched over tasks."""
