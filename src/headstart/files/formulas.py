"""The apostrophe that keeps text from running as a spreadsheet's formula: put on, and taken off.

Text that already starts with apostrophes gets one more, so that `unguarded` undoes `guarded`.
"""

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^'*([\s\p{Z}]*[=+\-@]|[\t\r])"
_NUMBER = r"^'* *[+-][$€£]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?%?\s*$"


def guarded(texts: pa.Array) -> pa.Array:
    return pc.if_else(_risky(texts), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unguarded(texts: pa.Array) -> pa.Array:
    if not pc.any(marked := pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.if_else(pc.and_(marked, _risky(texts)), pc.utf8_replace_slice(texts, 0, 1, ""), texts)


def _risky(texts: pa.Array) -> pa.Array:
    formula, number = (pc.match_substring_regex(texts, each) for each in (_FORMULA, _NUMBER))
    return pc.and_not(formula, number)
