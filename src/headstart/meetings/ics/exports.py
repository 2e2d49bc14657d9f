"""Find the calendars in files, folders and zip archives, and parse them."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

import icalendar

from headstart.errors import InputError
from headstart.meetings.ics.defined_zones import use_own_zones
from headstart.meetings.ics.events import Event, as_address, read_events, text_of
from headstart.meetings.ics.notices import Notice, read_notices

Location = str | PathLike[str]
_ENDINGS = (".ics", ".ical")


@dataclass(frozen=True, eq=False)
class Export:
    """One calendar, as its program wrote it."""

    source: str  # for messages
    stem: str  # the file's name without its ending
    archive: Path | None
    name: str
    owner: str  # as Outlook states it
    zone: tzinfo | None
    events: list[Event]
    notices: list[Notice]


def read_exports(paths: Location | Iterable[Location]) -> list[Export]:
    given = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not given:
        raise InputError("No calendars were given.")
    files = {file.resolve(): file for path in given for file in _files(Path(path).expanduser())}
    exports = []
    for _, file in sorted(files.items()):
        try:
            if file.suffix.lower() == ".zip":
                found = [
                    export
                    for name, data in _members(file)
                    for export in _parse(data, f"{name} in {file}", PurePosixPath(name).stem, file)
                ]
            else:
                found = _parse(file.read_bytes(), str(file), file.stem, None)
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from error
        exports += found
    return exports


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if _is_wanted(file.relative_to(path).parts, (*_ENDINGS, ".zip")) and file.is_file()
    ]
    if not files:
        raise InputError(f"The folder {path} holds no .ics or .zip file.")
    return files


def _is_wanted(parts: tuple[str, ...], endings: tuple[str, ...]) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
    return bool(parts) and not hidden and parts[-1].lower().endswith(endings)


def _members(file: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(file) as archive:
            names = [n for n in archive.namelist() if _is_wanted(PurePosixPath(n).parts, _ENDINGS)]
            if not names:
                raise InputError(f"{file} holds no .ics file.")
            for name in sorted(names):
                yield name, archive.read(name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{file} cannot be unzipped: {error}.") from error


def _parse(data: bytes, source: str, stem: str, archive: Path | None) -> list[Export]:
    data = _as_lines(_as_utf8(data).strip())
    if data[:15].upper() != b"BEGIN:VCALENDAR":
        cause = "it does not start with BEGIN:VCALENDAR" if data else "it is empty"
        raise InputError(f"{source} is not a calendar: {cause}.")
    if data[-13:].upper() != b"END:VCALENDAR":
        raise InputError(f"{source} is cut short: it lacks END:VCALENDAR. Export it again.")
    try:
        calendars: list[Any] = icalendar.Calendar.from_ical(data, multiple=True)
        zones = [use_own_zones(calendar) for calendar in calendars]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source} is damaged: {str(error)[:200]}") from error
    if not calendars:
        raise InputError(f"{source} is damaged: a BEGIN line has no END line.")
    return [
        Export(
            source,
            stem,
            archive,
            text_of(calendar, "X-WR-CALNAME") or text_of(calendar, "NAME"),
            as_address(text_of(calendar, "X-OWNER")),
            zone,
            read_events(calendar, source),
            read_notices(calendar, source),
        )
        for calendar, zone in zip(calendars, zones, strict=True)
    ]


def _as_lines(data: bytes) -> bytes:
    lines = data.splitlines()
    # A space before a fold is text, so only the padding that the first line shows is dropped.
    padding = lines[0][len(lines[0].rstrip()) :] if lines else b""
    return b"\r\n".join(line.removesuffix(padding) for line in lines)


def _as_utf8(data: bytes) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if _is_utf8(data):
        return data
    # Some programs fold a line in the middle of a character.
    joined = re.sub(rb"\r?\n[ \t](?=[\x80-\xbf])", b"", data)
    return joined if _is_utf8(joined) else data.decode("cp1252", "replace").encode()


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
