"""Files and frames become typed columns, then encoded rows grouped by task."""
