"""Tables that say what a fitted model has learned."""
