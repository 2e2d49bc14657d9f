"""The order in which the prior is learned, and the choices made on the way."""
