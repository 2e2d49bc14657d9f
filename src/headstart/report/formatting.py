"""Names and numbers as a reader sees them."""

import math
import re

from rich.cells import cell_len, set_cell_size

from headstart.report.findings import Findings, wording_of

MISSING = "\N{EN DASH}"


def shorten(name: object, width: int = 60) -> str:
    """One printable line. A long name loses its middle, since ids often differ only at the end."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(name))
    if cell_len(text) <= width:
        return text
    tail = width // 3
    return f"{set_cell_size(text, width - tail - 1)}…{set_cell_size(text[::-1], tail)[::-1]}"


def loss_digits(findings: Findings) -> int:
    """The decimal places that suit the losses, which for a number are in the label's units."""
    size = findings.summary[wording_of(findings).loss].median()
    return 3 if not size > 0 or 0.1 <= size < 10 else max(0, 2 - math.floor(math.log10(size)))


def decimal(value: float, signed: bool = False, digits: int = 3) -> str:
    if not math.isfinite(value):
        return MISSING
    return format(value, f"{'+' if signed else ''}z,.{digits}f").replace("-", "\N{MINUS SIGN}")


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
