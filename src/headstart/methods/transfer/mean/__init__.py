"""Terms of the score that all tasks share."""
