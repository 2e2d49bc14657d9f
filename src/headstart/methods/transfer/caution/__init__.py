"""What keeps a prediction from being surer than the sources allow."""
