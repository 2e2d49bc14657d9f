"""The built-in encoders. The first imported is the last to be asked, and takes any column."""

# isort: off
from headstart.encoding.encoders import category, prose, phrase, number, date, time  # noqa: F401
from headstart.encoding.encoders import boolean, tags, vector, roles  # noqa: F401
