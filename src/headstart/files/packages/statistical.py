"""Read the files of Stata, SPSS, SAS, R and Weka. Their libraries load only when needed."""

import io
from collections.abc import Callable
from functools import partial

import pandas as pd

from headstart.errors import InputError, mention_reading
from headstart.files.cells import narrowed
from headstart.files.decoding import as_utf8
from headstart.files.packages.arff import read_arff
from headstart.files.packages.date_formats import dated
from headstart.files.packages.value_labels import labelled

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
            "Check its ending and " + mention_reading("encoding") + ", or export it as CSV."
        ) from error
    if not tables:
        raise InputError(f"{source} holds no data frame. In R, save as.data.frame() of the table.")
    return tables


def _readstat(
    program: str, function: str, data: bytes, source: str, encoding: str | None
) -> Tables:
    import pyreadstat

    read = partial(getattr(pyreadstat, function), **({"encoding": encoding} if encoding else {}))
    frame, about = read(io.BytesIO(data), dates_as_pandas_datetime=True)
    frame = frame.infer_objects()
    ordinal = [name for name, measure in about.variable_measure.items() if measure == "ordinal"]
    missing = {}
    if ordinal:  # a code for "refused" may have a label, but is no step of the scale
        missing = read(io.BytesIO(data), metadataonly=True, user_missing=True)[1].missing_ranges
    for name, values in frame.items():
        labels = {
            code: label
            for code, label in about.variable_value_labels.get(name, {}).items()
            if not any(span["lo"] <= code <= span["hi"] for span in missing.get(name, ()))
        }
        values = dated(narrowed(values), program, about.original_variable_types.get(name) or "")
        frame[name] = labelled(values, labels, name in ordinal)
    return {"": frame}


def _arff(data: bytes, source: str, encoding: str | None) -> Tables:
    return {"": read_arff(as_utf8(data, source, encoding).decode())}


def _r(function: str, data: bytes, source: str, encoding: str | None) -> Tables:
    import rdata

    from headstart.files.packages.r_classes import CLASSES

    content = getattr(rdata, function)(
        io.BytesIO(data),
        constructor_dict=CLASSES,
        default_encoding=encoding or "utf-8",
    )
    objects = content if isinstance(content, dict) else {"": content}
    return {str(name): each for name, each in objects.items() if isinstance(each, pd.DataFrame)}


FORMATS: dict[str, tuple[str, Callable[[bytes, str, str | None], Tables]]] = {
    ".dta": ("a Stata", partial(_readstat, "Stata", "read_dta")),
    ".sav": ("an SPSS", partial(_readstat, "SPSS", "read_sav")),
    ".zsav": ("an SPSS", partial(_readstat, "SPSS", "read_sav")),
    ".por": ("an SPSS portable", partial(_readstat, "SPSS", "read_por")),
    ".sas7bdat": ("a SAS", partial(_readstat, "SAS", "read_sas7bdat")),
    ".xpt": ("a SAS transport", partial(_readstat, "SAS", "read_xport")),
    ".arff": ("an ARFF", _arff),
    ".rds": ("an R", partial(_r, "read_rds")),
    ".rda": ("an R", partial(_r, "read_rda")),
    ".rdata": ("an R", partial(_r, "read_rda")),
}
