"""The commands that ask a model something: `predict`, `changes` and `suggest`."""

from argparse import Namespace
from typing import Any

import pandas as pd

from headstart.cli import clustered, forecasts
from headstart.cli.hints import task_hint
from headstart.cli.inputs import load, load_to_predict, protect, read_query, task_column
from headstart.cli.outputs import check_format, write_table
from headstart.cli.printing import note, print_table
from headstart.core.advice.adviser import Adviser
from headstart.core.answers import answers_for
from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.core.future import future_rows
from headstart.core.model import no_labels_error
from headstart.core.settings import require_count
from headstart.encoding.cells.texts import spell
from headstart.encoding.encoders.tags import Tags
from headstart.errors import InputError, counted


def predict(args: Namespace) -> None:
    forecasts.check_options(args)
    if args.scheduler is not None:
        return clustered.predict(args)
    if (args.labelled, args.label, args.weight) != (None, None, None):
        raise InputError(
            "--labelled, --label and --weight need --scheduler. On one machine, use adapt."
        )
    protect(args.output, [*args.data, args.model])
    check_format(args.output)
    model = load_to_predict(args, args.jobs)
    answers = answers_for(model, args.prefix, args.quantiles, args.interval, args.reasons)
    forecasts.require_numbers(args, model)
    table, rows = read_query(args, model) if args.data else [_ahead(args, model)] * 2
    if args.total_by is None:
        answers.require_room(table, "--prefix, for example --prefix new_")
        table = table.assign(**answers.of(model, rows))
    else:
        table = forecasts.totals(args, model, rows)
    _note_unseen(model, rows)
    if args.plot is not None:
        forecasts.plot(args, model, rows)
    write_table(table, args.output)


def _ahead(args: Namespace, model: FewShotEstimator) -> pd.DataFrame:
    rows = future_rows(model, args.ahead)
    if args.for_task is not None:
        rows = rows[rows[task_column(model.task, "--for")] == spell([args.for_task])[0]]
        if not len(rows):
            raise no_labels_error([args.for_task], task_hint(model, args.for_task))
    return rows


def changes(args: Namespace) -> None:
    protect(args.output, [args.model])
    check_format(args.output)
    require_count("within", args.within)
    model: Any = load(args)
    if schema_of(model).order is None:
        raise InputError("Changes happen in time, so this needs a model fitted with --order.")
    tasks = list(dict.fromkeys(args.tasks)) or None
    table = model.set_params(n_jobs=args.jobs).changes(tasks, args.within)
    if args.output is None:
        print_table(table)
    else:
        write_table(table, args.output)


def suggest(args: Namespace) -> None:
    protect(args.output, [*args.data, args.model])
    check_format(args.output)
    model = load(args)
    if not isinstance(model, Adviser):
        raise InputError("A baseline cannot suggest rows. Fit with another --method.")
    table, rows = read_query(args, model, keep_total=False, unanswered=True)
    chosen = model.set_params(n_jobs=args.jobs).suggest(rows, args.n)
    _note_unseen(model, rows)
    write_table(table.iloc[chosen], args.output)


def _note_unseen(model: FewShotEstimator, rows: pd.DataFrame) -> None:
    roles = {encoder.name: encoder.tag for encoder in schema_of(model).encoders}
    for name, count in model.unseen(rows).items():
        if name not in roles:
            note(f"note: {counted(count, 'row')} had an unknown task, and got the prior.")
        elif roles[name] in ("category", "ordered") and name in rows and rows[name].notna().any():
            note(
                f"note: {counted(count, 'row')} had an unknown category in column {name!r}. The "
                "prior has not learned it, so it can count only for a task whose labels have it."
            )
    note_new_tags(model, rows)


def note_new_tags(model: FewShotEstimator, rows: pd.DataFrame) -> None:
    for tags in (each for each in schema_of(model).encoders if each.name in rows):
        if isinstance(tags, Tags) and (count := tags.unseen(rows[tags.name])):
            note(
                f"note: {counted(count, 'row')} had an unknown tag in column {tags.name!r}, which "
                f"did not count. Letter case matters, and {tags.separator!r} separates tags."
            )
