"""Calendars in the place of a table: recognise them, read them, and give their columns roles."""

import warnings
import zipfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

import pandas as pd

from headstart.cli.terminal import note
from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.errors import InputError, counted, did_you_mean, in_context, listing
from headstart.files.sources import expand

_ENDINGS = (".ics", ".ical")
_PEOPLE_FILE = "people.csv"
_FROM_PEOPLE = {"inviter_job", "relationship"}
_TYPE_OPTIONS = ("ignore", "categorical", "tags", "text", "vector")


def given(args: Namespace) -> bool:
    """Whether DATA is calendars."""
    if args.owner is None and args.people is None:
        return are_calendars(args.data)
    if not any(map(_files, args.data)) and all(path.exists() for path in args.data):
        raise InputError("--owner and --people are for calendars, and DATA holds none.")
    return True


def are_calendars(paths: Sequence[Path]) -> bool:
    """A folder with tables in it stands for those, unless its only table is that of people."""
    found = [path for path in paths if not _has_tables(path) and _files(path)]
    _refuse_others(found, paths)
    return bool(found)


def _refuse_others(found: list[Path], paths: Sequence[Path]) -> None:
    if found and (others := [path for path in paths if path not in found and path.exists()]):
        raise InputError(
            f"{found[0]} holds calendars, but {others[0]} does not. Give calendars or tables, not "
            "both. A table of people goes after --people."
        )


def files_in(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in _files(path)]


def note_skipped(paths: Iterable[Path]) -> None:
    for folder in paths:
        if folder.is_dir() and any(file.suffix.lower() in _ENDINGS for file in folder.iterdir()):
            note(
                f"note: Skipped the calendars among the tables in {folder}. Name them to read them."
            )


def advice_module() -> ModuleType:
    try:
        from headstart.meetings import advice
    except ImportError as error:
        raise InputError(str(error)) from error
    return advice


def read(args: Namespace, model: FewShotEstimator | None = None) -> pd.DataFrame:
    advice = advice_module()
    from headstart.meetings import read_calendars

    _refuse_others([path for path in args.data if _files(path)], args.data)
    output = getattr(args, "output", None)
    if output and args.people and output.resolve() == args.people.resolve():
        raise InputError(f"The output {output} is also an input. Choose another name.")
    try:
        table = read_calendars(args.data, owner=args.owner, people=args.people)
    except InputError as error:
        if error.setting != "owner":
            raise
        raise in_context(error, after=_owner_hint(args, error.value)) from None
    if (person := getattr(args, "for_task", None)) is not None:
        try:
            advice.invitations_of(table, person)
        except InputError as error:
            known = table[advice.TASK].unique().tolist()
            hint = did_you_mean(person, known) or f" They are those of {listing(known)}."
            raise in_context(error, after=hint) from None
    used = set() if model is None else {encoder.name for encoder in schema_of(model).encoders}
    if lacking := sorted(used & _FROM_PEOPLE - set(table)):
        raise InputError(f"The model uses {listing(lacking)}. Give their table with --people.")
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="invitation"))


def _owner_hint(args: Namespace, source: str) -> str:
    """The library's errors name nobody else, so the files are read again. A pipe cannot be."""
    from headstart.meetings.ics.exports import read_exports

    if not all(path.is_file() or path.is_dir() for path in args.data):
        return ""
    with warnings.catch_warnings(action="ignore"):
        exports = [each for each in read_exports(args.data) if args.owner or each.source == source]
    guests = Counter(who for each in exports for event in each.events for who in event.guests)
    if args.owner is not None:
        return did_you_mean(args.owner, guests)
    return f" The most frequent attendees are {listing([who for who, _ in guests.most_common(3)])}."


def answered(table: pd.DataFrame) -> pd.DataFrame:
    """The rows to learn from, each with an id of its own, which a later export gives it again."""
    advice = advice_module()
    # The occurrences of a series that were answered differently share its id.
    again = table.duplicated([advice.TASK, advice.ID])
    ids = table[advice.ID].mask(again, table[advice.ID] + " " + table["start"].astype(str))
    kept = table[advice.LABEL].notna()
    if skipped := int((~kept).sum()):
        note(f"note: Skipped {counted(skipped, 'unanswered invitation')}.")
    return table.assign(**{advice.ID: ids})[kept]


def asked_about(args: Namespace, model: FewShotEstimator, unanswered: bool) -> pd.DataFrame:
    """Rows already have their person, so `--for` picks that person's."""
    advice, table = advice_module(), read(args, model)
    if args.for_task is not None:
        table = advice.invitations_of(table, args.for_task)
    return table[table[advice.LABEL].isna()] if unanswered else table


def settle_roles(args: Namespace) -> None:
    """Fill in the options of `fit` and `evaluate` that the user left out."""
    advice = advice_module()
    if not args.labels:
        args.task, args.label = args.task or advice.TASK, args.label or advice.LABEL
    if args.command == "fit" and args.key is None:
        args.key = advice.ID  # so that adapt can take a later export, which repeats these rows
    elif args.key != advice.ID:
        args.ignore.append(advice.ID)
    named = {name for option in _TYPE_OPTIONS for name in getattr(args, option)}
    named |= {args.task, args.label, *(option.partition("=")[0] for option in args.ordered)}
    for name, kind in advice.COLUMN_TYPES.items():
        if name not in named:
            (args.text if kind == "text" else args.categorical).append(name)


def _has_tables(path: Path) -> bool:
    if not path.is_dir():
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            return any(file.name.lower() != _PEOPLE_FILE for file in expand(path))
    except InputError:
        return False


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        named = (file for file in path.rglob("*") if file.suffix.lower() in (*_ENDINGS, ".zip"))
        return [file for file in named if _is_calendar(file)]
    return [path] if _is_calendar(path) else []


def _is_calendar(file: Path) -> bool:
    if file.suffix.lower() in _ENDINGS:
        return True
    if not file.is_file():  # a pipe can be read only once
        return False
    if file.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(file) as archive:
                return any(name.lower().endswith(_ENDINGS) for name in archive.namelist())
        except zipfile.BadZipFile:
            return True  # for the reader to say what is wrong
    with file.open("rb") as opened:
        return opened.read(64).lstrip(b"\xef\xbb\xbf \r\n").upper().startswith(b"BEGIN:VCALENDAR")
