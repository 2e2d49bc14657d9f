"""Read the tables that commands name."""

from pathlib import Path

import pandas as pd

from headstart.cli.printing import note
from headstart.errors import InputError, counted
from headstart.tables.files import read_table
from headstart.tables.frames import find_column
from headstart.tables.text import as_texts
from headstart.tables.values import matches


def read_labelled(path: Path, label: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the labels. Rows without a label are skipped, with a note."""
    table = read_table(path)
    label = find_column(table.columns.tolist(), label, "label")
    texts = as_texts(table[label])
    labelled = texts.codes >= 0
    if skipped := int((~labelled).sum()):
        note(f"note: Skipped {counted(skipped, 'row')} without a label.")
    whole = matches(texts.distinct, r"^(0|-?[1-9]\d{0,17})$").all()
    classes = texts.distinct.astype(int) if whole else texts.distinct
    table = table[labelled]
    labels = pd.Series(classes[texts.codes[labelled]], table.index, name=label)
    return table.drop(columns=label), labels


def protect(output: Path | None, *inputs: Path) -> None:
    """Refuse an output that would replace an input or has no folder, before any work is done."""
    if output is None:
        return
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"The output {output} is also an input. Choose another name.")
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")
