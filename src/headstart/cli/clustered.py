"""`fit` and `predict` with `--scheduler`."""

from argparse import Namespace
from typing import Any

import pandas as pd

import headstart as hs
from headstart.cli.hints import offering_label
from headstart.cli.inputs import label_column, load_to_predict, stated_outcome
from headstart.cli.outcomes import Fitting, fitting_for
from headstart.cli.parquet_folders import protect_folder, read_folder, with_labels, write_folder
from headstart.cli.printing import note
from headstart.cli.scheduler import connected, require_dask
from headstart.core.estimator import schema_of
from headstart.errors import InputError

_ONE_MACHINE_ONLY = (
    "labels",
    "for_task",
    "sheet",
    "encoding",
    "decimal",
    "date_format",
    "owner",
    "people",
    "ahead",
    "total_by",
    "plot",
)


def fit_prior(args: Namespace) -> Fitting:
    _check_options(args)
    if args.task is None or args.label is None:
        raise InputError("Give both --task and --label.")
    from headstart.cluster.outcomes import distinct_labels

    frame = read_folder(args.data, not args.open_columns)[0]
    labelled = with_labels(frame, args.label)
    limit: dict[str, Any] = {} if args.max_rows is None else {"max_rows": args.max_rows}
    with connected(args.scheduler, args.jobs):
        labels = pd.Series() if stated_outcome(args) else distinct_labels(frame[args.label])
        fitting = fitting_for(args, args.task, labels)
        hs.cluster.fit(fitting.model, labelled, args.label, weight=args.weight, **limit)
    return fitting


def predict(args: Namespace) -> None:
    _check_options(args)
    protect_folder(args.output, [*args.data, *filter(None, [args.labelled])])
    model = load_to_predict(args, jobs=1)  # Dask already runs a partition on each thread
    label, labelled, closed = "", None, schema_of(model).own is None
    if args.labelled is not None:
        label = label_column(args, model)
        with offering_label(args.label):
            labelled = with_labels(read_folder([args.labelled], closed)[0], label)
    elif args.weight is not None:
        raise InputError("--weight needs --labelled.")
    elif not len(model.tasks_):
        note("note: The model holds no labels, so every row gets the prior. See --labelled.")
    query, types = read_folder(args.data, closed)
    with connected(args.scheduler, args.jobs):
        answers = hs.cluster.predict(
            model,
            labelled,
            query,
            label,
            weight=args.weight,
            prefix=args.prefix,
            quantiles=args.quantiles,
            interval=args.interval,
            reasons=args.reasons,
        )
        write_folder(answers, args.output, types)
    note(f"Wrote {args.output}.")


def _check_options(args: Namespace) -> None:
    require_dask()
    for name in _ONE_MACHINE_ONLY:
        if getattr(args, name, None) is not None:
            option = name.removesuffix("_task").replace("_", "-")
            raise InputError(f"--{option} does not work with --scheduler.")
