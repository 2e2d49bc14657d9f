"""How a label depends on its row's scores."""
