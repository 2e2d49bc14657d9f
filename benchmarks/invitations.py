"""Accuracy from simulated people's calendar files. No real person's answers are in this.

python benchmarks/invitations.py evaluate [SEED]   # headstart evaluate, on the files as written
python benchmarks/invitations.py shuffled [SEED]   # the same, after shuffling the files' answers
python benchmarks/invitations.py advice [SEED]     # the advice on each person's latest invitations
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import headstart as hs
from headstart.cli import main

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from simulated_calendars import shuffle_answers

HELD_OUT = 30  # of each person's invitations
NEWCOMERS = 3  # groups of people, each of which joins the others in turn


def advised(table, hidden, known):
    rows = table.assign(accepted=table.accepted.mask(hidden))[hidden | known]
    return hs.meetings.advise(rows).probability


def advice(folder):
    table = hs.meetings.read_calendars(folder, people=folder / "people.csv")
    table = table[table.accepted.notna()]
    age = table.groupby("person").cumcount(ascending=False)
    latest, people = age < HELD_OUT, table.person.unique()
    truth = table.accepted[latest].astype(bool)
    found = {}
    for name, known in (("all", ~latest), ("16", ~latest & (age < HELD_OUT + 16))):
        own = table[known].groupby("person").accepted
        rate = (own.sum() + 1) / (own.count() + 2)
        found[f"own rate, {name} answers"] = table.person.map(rate).astype(float)
        alone = []
        for person in people:
            mine = table.person == person
            try:
                alone.append(advised(table, latest & mine, known & mine))
            except hs.InputError:  # all answers are alike, so the person is left with their rate
                alone.append(found[f"own rate, {name} answers"][latest & mine])
        found[f"alone, {name} answers"] = pd.concat(alone)
    found["team, all answers"] = advised(table, latest, ~latest)
    groups = [table.person.isin(people[first::NEWCOMERS]) for first in range(NEWCOMERS)]
    for answers in (16, 0):
        recent = age < HELD_OUT + answers
        found[f"team, {answers} answers"] = pd.concat(
            advised(table, latest & new, ~latest & (recent | ~new)) for new in groups
        )
    print(f"{len(truth)} invitations, {truth.mean():.0%} accepted")
    for name, probabilities in found.items():
        p = probabilities[truth.index]
        right, sure = (p > 0.5) == truth, np.maximum(p, 1 - p)
        print(
            f"{name:22} log loss {log_loss(truth, p):.3f}  right {right.mean():.0%}  "
            f"expected to be right {sure.mean():.0%}"
        )


if __name__ == "__main__":
    study, seed = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = hs.datasets.write_calendars(folder, random_state=seed)
        if study == "advice":
            warnings.simplefilter("ignore", hs.DataWarning)
            advice(folder)
        else:
            if study == "shuffled":
                shuffle_answers(paths, seed)
            main(["evaluate", name, "--people", str(folder / "people.csv")])
