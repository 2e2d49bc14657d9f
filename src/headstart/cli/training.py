"""The commands that write a model: `fit` and `adapt`."""

from argparse import Namespace

import headstart as hs
from headstart.cli.inputs import protect, read_labelled, read_tasks, read_wide, task_column
from headstart.cli.printing import note
from headstart.errors import InputError, counted, listing
from headstart.methods.registry import estimator_class


def fit(args: Namespace) -> None:
    protect(args.output, args.data)
    X, y, task = read_tasks(args)
    model = estimator_class(args.method)(
        task=task, key=args.key, random_state=args.seed, n_jobs=args.jobs
    )
    if args.effort:
        if "effort" not in model.get_params():
            raise InputError("--effort is a setting of --method transfer only.")
        model.set_params(effort=args.effort)
    model.fit(X, y).save(args.output)
    note(
        f"Fitted {args.method} on {counted(len(X), 'row')} of "
        f"{counted(len(model.tasks_), 'task')}, with the classes {listing(model.classes_)}. "
        f"Wrote {args.output}."
    )


def adapt(args: Namespace) -> None:
    output = args.output or args.model
    protect(output, args.data)
    model = hs.load(args.model)
    if args.labels:
        if args.label is not None:
            raise InputError("--labels replaces --label. Give one or the other.")
        X, y = read_wide(args.data, args.labels, task_column(model.task, "--labels"))
    elif (label := args.label or model.label_name_) is not None:
        X, y = read_labelled(args.data, label)
    else:
        raise InputError("The model does not know its label column's name. Give it with --label.")
    before = len(model.tasks_)
    model.adapt(X, y).save(output)
    new = counted(len(model.tasks_) - before, "new task")
    note(f"Added {counted(len(X), 'label')} and {new}. Wrote {output}.")
