"""Which of a held-out task's rows are shown, and which are asked about."""
