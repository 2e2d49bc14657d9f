"""Results go to standard output, and notes to standard error."""

import sys

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from headstart.cli.terminal import harmless, note

__all__ = ["note", "print_table", "print_text"]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit by itself, with the wrong status


def print_text(text: str) -> None:
    _Console().print(Text(harmless(text, sys.stdout)), width=100)


def print_table(frame: pd.DataFrame, *, stderr: bool = False) -> None:
    """Cells go in as `Text`, so that brackets in a user's names are never read as markup."""
    console = _Console(stderr=stderr)

    def shown(value: object) -> Text:
        return Text(harmless(_cell(value), sys.stderr if stderr else sys.stdout))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, column in frame.items():
        figures = is_numeric_dtype(column) or column.astype(str).str.fullmatch(r"[-\d%+.]*").all()
        justify = "right" if figures else "left"
        table.add_column(shown(str(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in frame.itertuples(index=False):
        table.add_row(*map(shown, row))
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)


def _cell(value: object) -> str:
    if value is pd.NA or value is pd.NaT or value is None:
        return ""
    if isinstance(value, float):
        if pd.isna(value):
            return ""
        return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return str(value).replace("\n", "\\n")
