"""Answer many questions in bounded memory, while the model changes."""
