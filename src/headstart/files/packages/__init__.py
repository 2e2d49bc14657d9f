"""The files of statistics packages."""
