"""The built-in encoders. The first imported is the last to be asked, and takes any column."""

# isort: off
from headstart.encoding.encoders import category, number, date, time, boolean  # noqa: F401
