"""Files to frames. Cells keep the type that their file gives them. `encoding` types the text."""
