"""The `reproduce` command."""

import json
from argparse import Namespace

import pandas as pd

from headstart.cli.inputs import protect, read_labelled
from headstart.cli.outputs import write_table
from headstart.cli.printing import note, print_table, print_text
from headstart.errors import InputError, listing
from headstart.experiments import EXPERIMENTS, TAKE_A_TABLE
from headstart.experiments.running import UserTable, run


def reproduce(args: Namespace) -> None:
    if args.experiment is None:
        print_table(pd.DataFrame(EXPERIMENTS.items(), columns=["experiment", "reproduces"]))
        return
    if args.seed < 0:
        raise InputError(f"--seed must be 0 or more, not {args.seed}.")
    table = _user_table(args)
    args.output.mkdir(parents=True, exist_ok=True)
    picture, numbers = (args.output / f"{args.experiment}.{kind}" for kind in ("png", "csv"))
    protect(numbers, args.data)
    outcome = run(args.experiment, args.seed, args.quick, table)
    data = ", ".join(path.stem for path in args.data) if table else "simulated"
    outcome.figure.supxlabel(f"Data: {data}", size=9, parse_math=False)
    outcome.figure.savefig(picture, dpi=90)
    write_table(outcome.table, numbers)
    claims = pd.DataFrame(outcome.claims).astype({"ours": float, "holds": bool})
    if args.json:
        frames = {"claims": claims, "table": outcome.table}
        records = {
            name: json.loads(each.to_json(orient="records")) for name, each in frames.items()
        }
        facts = {
            "experiment": args.experiment,
            "data": data,
            "seed": args.seed,
            "quick": args.quick,
        }
        print(json.dumps(facts | records, indent=1))
    else:
        print_text(f"{EXPERIMENTS[args.experiment]}. Data: {data}.\n")
        print_table(outcome.table)
        print_text("")
        claims = claims[["where", "claim", "paper", "ours", "holds"]]
        print_table(claims.assign(holds=claims["holds"].map({True: "yes", False: "no"})))
    note(f"Wrote {picture} and {numbers}.")


def _user_table(args: Namespace) -> UserTable | None:
    if not (args.data or args.task or args.label):
        return None
    if args.experiment not in TAKE_A_TABLE:
        raise InputError(f"Only {listing(TAKE_A_TABLE)} can run on your own table.")
    if not (args.data and args.task and args.label):
        raise InputError("To use your own table, give all of DATA, --task and --label.")
    return (*read_labelled(args, args.label, task=args.task, outcome="classes"), args.task)
