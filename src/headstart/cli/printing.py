"""Results go to standard output, and notes to standard error."""

import sys

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit by itself, with the wrong status


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_text(text: str) -> None:
    _Console().print(Text(text), width=100)


def print_table(frame: pd.DataFrame, *, stderr: bool = False) -> None:
    """Cells go in as `Text`, so that brackets in a user's names are never read as markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, column in frame.items():
        figures = is_numeric_dtype(column) or column.astype(str).str.fullmatch(r"[-\d%+]*").all()
        justify = "right" if figures else "left"
        table.add_column(Text(str(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(_cell(value)) for value in row))
    console = _Console(stderr=stderr)
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        if pd.isna(value):
            return ""
        return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return str(value)
