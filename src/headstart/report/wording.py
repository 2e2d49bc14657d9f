"""Names and numbers as a reader sees them."""

import math
import unicodedata

MISSING = "\N{EN DASH}"
MEASURE_TITLES = {
    "log_loss": "Log loss (lower is better)",
    "accuracy": "Accuracy (higher is better)",
    "auc": "AUC (higher is better)",
    "brier": "Brier score (lower is better)",
    "calibration_error": "Calibration error (lower is better)",
}


def shorten(name: object, width: int = 60) -> str:
    """One printable line. A long name loses its middle, since ids often differ only at the end."""
    text = "".join(" " if _is_unprintable(letter) else letter for letter in str(name))
    if sum(map(_letter_width, text)) <= width:
        return text
    tail = width // 3
    return f"{_start(text, width - tail - 1)}…{_start(text[::-1], tail)[::-1]}"


def decimal(value: float, signed: bool = False) -> str:
    if not math.isfinite(value):
        return MISSING
    return format(value, "+z.3f" if signed else "z.3f").replace("-", "\N{MINUS SIGN}")


def percent(share: float, digits: int = 0) -> str:
    if not math.isfinite(share):
        return MISSING
    smallest = 10.0 ** -(digits + 2)
    # Rounding must not turn a few hurt tasks into none.
    if 0 < share < smallest:
        return f"<{smallest:.{digits}%}"
    if 1 - smallest < share < 1 - 1e-9:
        return f">{1 - smallest:.{digits}%}"
    return f"{share:.{digits}%}"


def labels_saved(labels: float, at_least: bool) -> str:
    if not math.isfinite(labels):
        return MISSING
    return f"{'≥ ' if at_least else ''}{labels:z.1f}".replace("-", "\N{MINUS SIGN}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _is_unprintable(letter: str) -> bool:
    return unicodedata.category(letter) in ("Cc", "Cs") or letter in "\ufffe\uffff"


def _letter_width(letter: str) -> int:
    return 2 if unicodedata.east_asian_width(letter) in "WF" else 1


def _start(text: str, width: int) -> str:
    for end, letter in enumerate(text):
        width -= _letter_width(letter)
        if width < 0:
            return text[:end]
    return text
