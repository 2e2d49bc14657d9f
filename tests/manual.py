"""Run a page's examples, and compare what they print with what the page shows.

A `text` block straight after a `python` block is its output. In a `console` block, the lines after
a command are. There, a line of `...` stands for any lines.

`python tests/manual.py PAGE...` rewrites the pages' `text` blocks and their pictures.
"""

import io
import os
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from headstart.cli import main

ROOT = Path(__file__).parent.parent
_EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
_COMMAND = re.compile(r"^\$ headstart (.*)\n((?:[^$].*\n|\n)*)", re.M)
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)")


class Output(NamedTuple):
    printed: str
    shown: str
    span: tuple[int, int] | None = None  # of a text block


def outputs(page):
    """The blocks share one namespace, and the current folder."""
    namespace = {"__name__": "__main__"}
    for block in _EXAMPLE.finditer(page):
        if block[1] == "python":
            with redirect_stdout(printed := io.StringIO()):
                exec(block[2], namespace)
            yield Output(printed.getvalue(), block[3] or "", block[3] and block.span(3))
            continue
        for command, shown in _COMMAND.findall(block[2]):
            yield Output(_run(command), shown or "...")


def _run(command):
    """Both streams together, as a terminal shows them."""
    screen = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with redirect_stdout(screen), redirect_stderr(screen), patch.dict(os.environ, COLUMNS="90"):
        status = main(shlex.split(command, comments=True))
    printed = screen.buffer.getvalue().decode()
    assert status == 0, printed
    return printed


def agrees(printed, shown):
    """Spacing does not count, and machines may round a number's last digit differently."""
    printed, shown = _words(printed), [_words(part) for part in re.split(r"(?m)^\.\.\.$", shown)]
    at = 0
    for number, part in enumerate(shown):
        starts = range(at, len(printed) - len(part) + 1)
        starts = starts[:1] if number == 0 else starts
        if number == len(shown) - 1:
            starts = [start for start in starts if start + len(part) == len(printed)]
        found = (start for start in starts if all(map(_same, printed[start:], part)))
        if (start := next(found, None)) is None:
            return False
        at = start + len(part)
    return True


def _words(text):
    return " ".join(_NUMBER.split(re.sub("─+", "─", text))).split()


def _same(printed, shown):
    if printed == shown or not (_NUMBER.fullmatch(printed) and _NUMBER.fullmatch(shown)):
        return printed == shown
    digits = len(shown.partition(".")[2])
    last_digit = 1.01 * 10.0**-digits if digits else 0
    return abs(float(printed) - float(shown)) <= max(last_digit, 0.01 * abs(float(shown)))


def rewrite(path):
    page = path.read_text()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for output in reversed(list(outputs(page))):
            if output.span:
                page = page[: output.span[0]] + output.printed + page[output.span[1] :]
            elif not agrees(output.printed, output.shown):
                print(f"{path.name} should show:\n{output.printed}")
        for picture in Path().glob("*.png"):
            if f"images/{picture}" in page:
                shutil.copy(picture, ROOT / "docs" / "images")
    path.write_text(page)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        rewrite(Path(name).resolve())
