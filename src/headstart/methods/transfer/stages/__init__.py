"""One file for each stage: what it stores, what it adds to the model, and how it is learned."""
