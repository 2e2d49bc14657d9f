"""Numbers that Stata, SAS or SPSS displays as dates, in formats that pyreadstat leaves alone.

Its `extra_date_formats` has no unit but days, and changes every later read in the process.
"""

import re

import numpy as np
import pandas as pd

_SAS_DAYS = (
    "(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|QTRR?|MONTH|MONNAME|DAY|"
    "DOWNAME|WEEKDAY|(YY)?WEEK[UVW]|(WEEK|WORD)DAT[EX]|JULIAN|JULDAY|NENGO|MINGUO|"
    "NLDATE(|L|M|S|MD|MN|W|WN|Y[MQRW])|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SAS_SECONDS = "DT(DATE|MONYY|WKDATX|YEAR|YYQC)|[BE]8601(D[NTXZ]|LX)|NLDATM[A-Z]*|EURDFDT"
_WIDTH = r"\d*\.?\d*"
# A format, its origin, and how many of which unit one step is.
_FORMATS = {
    "Stata": [
        ("%-?t[cC].*", "1960", 1, "ms"),
        ("%-?t?d.*", "1960", 1, "D"),
        ("%-?tw.*", "1960", 1, "W"),
        ("%-?tm.*", "1960", 1, "M"),
        ("%-?tq.*", "1960", 3, "M"),
        ("%-?th.*", "1960", 6, "M"),
    ],
    "SAS": [
        (f"(?i)({_SAS_DAYS}){_WIDTH}", "1960", 1, "D"),
        (f"(?i)({_SAS_SECONDS}){_WIDTH}", "1960", 1000, "ms"),
    ],
    "SPSS": [(f"(MOYR|QYR|WKYR){_WIDTH}", "1582-10-14", 1000, "ms")],
}


def dated(values: pd.Series, program: str, display: str) -> pd.Series:
    """A week, a month or a quarter becomes its first day. Other columns stay as they are."""
    for pattern, origin, size, unit in _FORMATS[program]:
        if values.dtype.kind in "iuf" and re.fullmatch(pattern, display):
            steps = np.floor(values.fillna(0).to_numpy(float) * size).astype(np.int64)
            start = np.datetime64(origin)
            if unit == "W":  # Stata's years have 52 weeks, and each starts on 1 January
                start, steps, unit = start + steps // 52, steps % 52 * 7, "D"
            moments = (start + steps.astype(f"timedelta64[{unit}]")).astype("datetime64[us]")
            return pd.Series(moments, values.index, name=values.name).where(values.notna())
    return values
