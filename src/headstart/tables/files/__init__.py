"""Tables in files. Every cell is read as text, and typed later with its whole column in view."""
