"""Read Weka's ARFF. SciPy's reader lacks strings, accents and sparse rows."""

import re
from collections.abc import Iterator

import pandas as pd

from headstart.files.cells import narrowed

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = "numeric", "integer", "real"  # all one type to Weka, so an integer may be 2.7

Levels = list[str | None]


def read_arff(text: str) -> pd.DataFrame:
    """A `ValueError` names the fault. Dates stay text, to be read like any other file's."""
    lines = _tokenised(text)
    kinds: dict[str, str | Levels] = {}
    for number, tokens in lines:
        if (keyword := tokens[0].lower()) == "@data":
            break
        if keyword == "@attribute" and len(tokens) > 2 and str(_value(tokens[1])) not in kinds:
            kind = list(map(_value, tokens[3:-1])) if tokens[2] == "{" else tokens[2].lower()
            kinds[str(_value(tokens[1]))] = kind
        elif keyword != "@relation":
            raise ValueError(f"line {number} declares no new attribute")
    zeros = [kind[0] if isinstance(kind, list) and kind else "0" for kind in kinds.values()]
    rows = [_row(tokens, zeros, number) for number, tokens in lines]
    cells = pd.DataFrame(rows, columns=list(kinds), dtype=object)
    return pd.DataFrame({name: _typed(cells[name], kind) for name, kind in kinds.items()})


def _tokenised(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]:
            yield number, tokens


def _value(token: str) -> str | None:
    if token[0] in "'\"" and token[-1] == token[0]:
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return None if token == "?" else token


def _row(tokens: list[str], zeros: Levels, number: int) -> Levels:
    if "{" in tokens[1:]:
        raise ValueError(f"line {number} has a weight in braces, which needs a column of its own")
    if tokens[0] != "{":
        if len(tokens) != len(zeros):
            raise ValueError(f"line {number} has {len(tokens)} values for {len(zeros)} attributes")
        return list(map(_value, tokens))
    row = zeros.copy()  # a sparse row lists only the other values, each after its position
    for position, token in zip(tokens[1:-1:2], tokens[2::2], strict=True):
        if not position.isdecimal() or int(position) >= len(row) or token == "}":
            raise ValueError(f"line {number} is not pairs of a position and a value")
        row[int(position)] = _value(token)
    return row


def _typed(cells: pd.Series, kind: str | Levels) -> pd.Series:
    if isinstance(kind, list):
        if len(strange := cells[cells.notna() & ~cells.isin(kind)]):
            raise ValueError(f"{cells.name!r} does not declare the value {strange.iloc[0]!r}")
        return cells.astype(pd.CategoricalDtype(pd.Series(kind).dropna().unique()))
    if kind in _NUMERIC:
        numbers = pd.to_numeric(cells, dtype_backend="numpy_nullable")  # keeps long ids exact
        exact = numbers.dtype.kind in "iu" and (numbers.abs() >= 2**53).any()
        return numbers if exact else narrowed(cells.astype(float))
    if kind not in ("string", "date"):
        raise ValueError(f"{cells.name!r} has the type {kind}")
    return cells.infer_objects()
