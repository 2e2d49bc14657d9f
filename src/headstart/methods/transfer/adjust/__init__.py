"""Changes to a prediction that are learned by replaying the sources as new tasks."""
