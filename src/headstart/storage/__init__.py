"""Task stores, and the model file with its migrations. Knows no method."""
