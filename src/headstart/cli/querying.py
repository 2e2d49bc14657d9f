"""The commands that ask a model something: `predict`, `explain` and `suggest`."""

from argparse import Namespace

import pandas as pd

import headstart as hs
from headstart.cli.inputs import protect, with_task
from headstart.cli.printing import note, print_table, write_table
from headstart.errors import InputError, listing
from headstart.methods.advice import AdvisingClassifier
from headstart.tables.files import read_table


def predict(args: Namespace) -> None:
    protect(args.output, args.data, args.model)
    model = hs.load(args.model)
    usual = "error" if model.on_unknown_task == "error" else "warn"
    model.set_params(n_jobs=args.jobs, on_unknown_task=args.on_unknown_task or usual)
    table = read_table(args.data)
    names = [f"{args.prefix}prediction", *(f"{args.prefix}p_{label}" for label in model.classes_)]
    if clashes := [name for name in names if name in table.columns]:
        raise InputError(
            f"The table already has a column named {listing(clashes)}. "
            "Rename the new columns with --prefix, for example --prefix new_."
        )
    chances = model.predict_proba(with_task(table, model.task, args.for_task))
    answers = pd.DataFrame(chances, table.index, names[1:])
    answers.insert(0, names[0], model.classes_[chances.argmax(axis=1)])
    write_table(pd.concat([table, answers], axis="columns"), args.output)


def explain(args: Namespace) -> None:
    model = hs.load(args.model)
    table = model.explain(args.task)
    if args.task is None:
        table = table.drop(columns=["own", "own_sd"], errors="ignore")
    print_table(table)
    if args.task is None:
        return
    if isinstance(model, AdvisingClassifier) and len(closest := model.related(args.task)):
        note(f"Most related sources: {listing(closest['source'][:3])}.")
    if isinstance(model, hs.TransferClassifier):
        chance = model.novelty(args.task)["novelty"].item()
        note(f"Chance that this task is unlike all the sources: {chance:.1%}.")


def suggest(args: Namespace) -> None:
    protect(args.output, args.data, args.model)
    model = hs.load(args.model)
    if not isinstance(model, AdvisingClassifier):
        raise InputError("A baseline cannot suggest rows. Fit with another --method.")
    table = read_table(args.data)
    rows = with_task(table, model.task, args.for_task)
    write_table(table.iloc[model.set_params(n_jobs=args.jobs).suggest(rows, args.n)], args.output)
