"""All that depends on whether classes or numbers are evaluated."""
