"""Related sources, rows to label, and the best rows of a catalogue."""
