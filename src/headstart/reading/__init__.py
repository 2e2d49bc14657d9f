"""Files and wide tables, as the typed frames that `fit` takes."""
