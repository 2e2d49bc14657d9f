"""The `status` command."""

import json
from argparse import Namespace

import pandas as pd

from headstart.cli.inputs import load
from headstart.cli.printing import print_table, print_text
from headstart.core.probabilistic import Probabilistic
from headstart.errors import InputError

_LINES = {
    "labels": ("New labels", "{:,}"),
    "judged": ("Of those, judged", "{:,}"),
    "sources": ("Rows behind the prior", "{:,}"),
    "loss": ("Loss", "{:.4g}"),
    "prior_loss": ("Loss of the prior alone", "{:.4g}"),
    "baseline_loss": ("Loss without tasks or columns", "{:.4g}"),
    "calibration_error": ("Calibration error", "{:.3f}"),
    "coverage": ("Inside their 90% intervals", "{:.0%}"),
    "new_tasks": ("New tasks", "{:,}"),
    "novel_share": ("Of those, unlike any source", "{:.0%}"),
}
_DUE = "A refresh is due: the latest labels were clearly more surprising than predicted."


def status(args: Namespace) -> int:
    if not isinstance(model := load(args), Probabilistic):
        raise InputError(
            "This method does not say how sure it is, so it has no status. Use transfer."
        )
    found = model.set_params(n_jobs=args.jobs).status()
    if args.json:
        print(json.dumps(found, indent=1))
    else:
        print_text((_DUE if found["refresh_due"] else "No refresh is due.") + "\n")
        lines = [
            (title, shown.format(found[name]))
            for name, (title, shown) in _LINES.items()
            if found.get(name) is not None
        ]
        print_table(pd.DataFrame(lines, columns=["measure", "value"]))
    return int(found["refresh_due"])
