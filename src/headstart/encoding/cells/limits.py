"""The largest tables that are taken. Past these, a mistake is likelier than real use."""

from collections.abc import Mapping

from headstart.errors import InputError, listing, mention

MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
MAX_WIDTH = 20_000
MAX_CELL_LENGTH = 1_000_000  # in characters
IF_A_QUANTITY = (
    "If it is a quantity, use " + mention("outcome", "number", "TransferRegressor") + "."
)


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"The table has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep only the useful ones, and check that rows and columns are not swapped."
        )


def check_classes(count: int, label: object) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"The label {label!r} has {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            f"Check that it is the right column, or merge rare classes. " + IF_A_QUANTITY,
            column=label,
        )


def check_width(widths: Mapping[str, int]) -> None:
    """`widths` has the number of encoded columns that each of the table's columns becomes."""
    if (total := sum(widths.values())) > MAX_WIDTH:
        widest = sorted(widths, key=widths.__getitem__, reverse=True)
        raise InputError(
            f"The features make {total:,} encoded columns, and the limit is {MAX_WIDTH:,}. "
            f"Ignore some, or merge their categories. The widest come first: {listing(widest, 5)}."
        )
