"""Read the files of Stata, SPSS, SAS, R and Weka. Their libraries load only when needed."""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from headstart.errors import InputError, listing, warn
from headstart.files.cells import narrowed
from headstart.files.decoding import as_utf8

_MOST_UNLABELLED = 10  # a rating scale may label only its ends; a measurement has more values
_ARFF_DATE = re.compile(r"""(?im)^(@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*""")

Tables = dict[str, pd.DataFrame]


def read_statistical(data: bytes, source: str, suffix: str, encoding: str | None) -> Tables:
    """The file's tables by name. Only R's files can hold several."""
    program, read = FORMATS[suffix]
    try:
        tables = read(data, source, encoding)
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # these parsers fail in many ways, and document none
        raise InputError(
            f"{source} cannot be read as {program} file ({str(error) or 'it is damaged'}). "
            "Check its ending and --encoding, or export it as CSV."
        ) from error
    if not tables:
        raise InputError(f"{source} holds no data frame. In R, save as.data.frame() of the table.")
    return tables


def _readstat(function: str, data: bytes, source: str, encoding: str | None) -> Tables:
    import pyreadstat

    options = {"encoding": encoding} if encoding else {}
    read = getattr(pyreadstat, function)
    frame, about = read(io.BytesIO(data), dates_as_pandas_datetime=True, **options)
    frame = frame.infer_objects()
    for name, values in frame.items():
        frame[name] = _labelled(narrowed(values), about.variable_value_labels.get(name, {}))
    return {"": frame}


def _labelled(values: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Value labels as categories. A measurement with a few labelled codes stays a number."""
    distinct = values.dropna().unique().tolist()
    if not (used := {code: labels[code] for code in distinct if code in labels}):
        return values
    if values.dtype.kind in "iuf" and len(distinct) - len(used) > _MOST_UNLABELLED:
        shown = listing([f"{code} = {label}" for code, label in sorted(used.items())])
        message = f"Column {values.name!r} stays a number, and so do its labelled values {shown}."
        warn(message)
        return values
    texts = {code: used.get(code, str(code)) for code in distinct}
    return values.astype(object).map(texts).astype("category")


def _arff(data: bytes, source: str, encoding: str | None) -> Tables:
    import arff

    text = as_utf8(data, source, encoding).decode()
    content = arff.loads(_ARFF_DATE.sub(r"\1string", text))  # the library has no type for dates
    names, kinds = zip(*content["attributes"], strict=True)
    frame = pd.DataFrame(content["data"], columns=names)
    for name, kind in zip(names, kinds, strict=True):
        values = frame[name]
        frame[name] = values.astype("category") if isinstance(kind, list) else narrowed(values)
    return {"": frame}


def _r(function: str, data: bytes, source: str, encoding: str | None) -> Tables:
    import rdata

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _r_dates, "POSIXct": _r_times}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each class, such as a tibble's, read as its parent
        content = getattr(rdata, function)(
            io.BytesIO(data),
            constructor_dict=classes,
            default_encoding=encoding or "utf-8",
        )
    objects = content if isinstance(content, dict) else {"": content}
    return {
        str(name): frame.assign(**{column: narrowed(values) for column, values in frame.items()})
        for name, frame in objects.items()
        if isinstance(frame, pd.DataFrame)
    }


def _r_dates(days: Any, attributes: Mapping[str, Any]) -> Any:
    return pd.to_datetime(pd.Series(days).astype(float), unit="D").array


def _r_times(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    moments = pd.to_datetime(pd.Series(seconds).astype(float), unit="s", utc=True)
    return moments.dt.tz_convert(str(attributes.get("tzone", [""])[0]) or "UTC").array


FORMATS: dict[str, tuple[str, Callable[[bytes, str, str | None], Tables]]] = {
    ".dta": ("a Stata", partial(_readstat, "read_dta")),
    ".sav": ("an SPSS", partial(_readstat, "read_sav")),
    ".zsav": ("an SPSS", partial(_readstat, "read_sav")),
    ".por": ("an SPSS portable", partial(_readstat, "read_por")),
    ".sas7bdat": ("a SAS", partial(_readstat, "read_sas7bdat")),
    ".xpt": ("a SAS transport", partial(_readstat, "read_xport")),
    ".arff": ("an ARFF", _arff),
    ".rds": ("an R", partial(_r, "read_rds")),
    ".rda": ("an R", partial(_r, "read_rda")),
    ".rdata": ("an R", partial(_r, "read_rda")),
}
