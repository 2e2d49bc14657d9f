"""The `rank` command."""

from argparse import Namespace
from typing import Any

from headstart.cli import calendars
from headstart.cli.commands.querying import note_new_tags
from headstart.cli.hints import task_hint
from headstart.cli.inputs import load, protect, read_cells, reader
from headstart.cli.outputs import check_format, write_table
from headstart.cli.printing import note
from headstart.core.advice.ranking import with_scores
from headstart.core.estimator import label_counts, schema_of
from headstart.core.regressor import FewShotRegressor
from headstart.encoding.cells.texts import spell
from headstart.errors import InputError


def rank(args: Namespace) -> None:
    protect(args.output, [*args.data, args.model])
    check_format(args.output)
    model: Any = load(args).set_params(n_jobs=args.jobs)
    options = {"explore": args.explore, "random_state": args.seed}
    if args.positive is not None:
        if isinstance(model, FewShotRegressor):
            raise InputError("This model predicts a number, so --positive does not apply.")
        options["positive"] = args.positive
    if not args.for_task.strip():
        raise InputError("--for is blank. Name a task.")
    read, column = reader(args, model=model), schema_of(model).task
    if calendars.given(args):
        cells = calendars.asked_about(args, model, unanswered=True)
    else:
        cells = read.without_total(read_cells(args, read))
    if not cells.index.is_unique:  # otherwise it names the line of a bad cell
        cells = cells.reset_index(drop=True)
    rows = read.typed(cells if column is None else cells.assign(**{column: args.for_task}))
    task = None
    if column is not None:
        # Reading has matched the id's spelling to the model's, as it does for predict.
        task = spell(rows[column].iloc[0] if len(rows) else args.for_task)[0]
    best = model.rank(task, rows, args.n, **options)
    if task is not None and not label_counts(model, spell(task)).any():
        hint = task_hint(model, task)
        note(f"note: The model has no labels for task {task!r}, which got the prior.{hint}")
    note_new_tags(model, rows)
    write_table(with_scores(cells.loc[best.index], best.iloc[:, -1].to_numpy()), args.output)
