"""Users' text, made safe to print. This imports nothing heavy."""

import re
import sys
from typing import TextIO

# Control codes other than tab and newline, and the marks that reverse the text after them.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str, stream: TextIO) -> str:
    """Spell out, as Python would, what a terminal would obey or the stream cannot encode."""
    text = _CONTROLS.sub(lambda code: ascii(code[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def note(message: str) -> None:
    print(harmless(message, sys.stderr), file=sys.stderr)
