"""The model file: settings and arrays in, the same out. Knows no method."""
