"""Turn a text file's bytes into UTF-8."""

import codecs

import charset_normalizer

from headstart.errors import InputError, mention_reading


def as_utf8(data: bytes, source: str, encoding: str | None) -> bytes:
    return _recoded(data, source, encoding).removeprefix(codecs.BOM_UTF8)


def _recoded(data: bytes, source: str, encoding: str | None) -> bytes:
    if encoding is not None:
        try:
            return data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{source} cannot be read as {encoding}: {error}.",
                setting="encoding",
                value=encoding,
            ) from error
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"])
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if best is None:
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with "
            + mention_reading("encoding")
            + ", or save it as CSV in UTF-8. A statistics package's file needs its usual "
            "ending, such as .dta or .sav.",
            setting="encoding",
        )
    return data if best.encoding in ("ascii", "utf_8") else str(best).encode()
