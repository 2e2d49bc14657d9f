"""Eight processes adapt, predict and forget on one database, while a ninth keeps refreshing.

    python tests/stress.py sqlite|postgresql|restart [SECONDS]

One writer is killed half way. `restart` also crashes and restarts PostgreSQL. Each writer keeps a
ledger of what it was about to do and what was acknowledged, and the database must agree with them.
"""

import json
import multiprocessing
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import numpy as np
import postgres
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from simulated import people

import headstart as hs

WRITERS, SHARED = 8, "everyone"
X, Y = people(20, 16)
X["visit"] = range(len(X))
STEP = 2.0**-40  # a label's weight is 1 less its number times this, so it can be recognised


def labelled(pairs):
    """The rows, labels and weights of some (task, number) pairs."""
    tasks, numbers = map(np.array, zip(*pairs, strict=True))
    rows = X.iloc[numbers % len(X)].assign(person=tasks, visit=numbers)
    rows["colour"] = rows.colour.mask(numbers % 7 == 0, [f"shade {n % 5}" for n in numbers])
    return rows, Y.iloc[numbers % len(X)], 1 - numbers * STEP


def numbers_in(table):
    numbers = np.rint((1 - table.get("weight", 1 + 0 * table.price)) / STEP).astype(int)
    return sorted(zip(table.person, numbers.tolist(), strict=True))


def acknowledged(call, *arguments):
    """Rows have keys, so a call whose fate is unknown can be made again."""
    while True:
        with suppress(hs.StoreError):
            return call(*arguments)
        time.sleep(0.1)


def forget(live, task):
    if live.unseen(X[:1].assign(person=task)).get("person") is None:
        live.forget(task)


def applied(held, action):
    if action[0] == "adapt":
        return held | {tuple(pair) for pair in action[1]}
    return {pair for pair in held if pair[0] != action[1]}


def write(live, me, folder, stop, settled):
    rng, held = np.random.default_rng(me), set()
    with (folder / f"{me}.ledger").open("w", buffering=1) as ledger:
        for number in count(1 + me, WRITERS):
            if stop.value:
                break
            task = f"w{me}-{rng.integers(6)}"
            forgetting = rng.random() < 0.15
            action = ["forget", task] if forgetting else ["adapt", [[task, number]]]
            if not forgetting and rng.random() < 0.2:
                action[1].append([SHARED, number])
            print(json.dumps(action), file=ledger)
            if forgetting:
                acknowledged(forget, live, task)
            else:
                acknowledged(live.adapt, *labelled(action[1]))
            print('"done"', file=ledger)
            held = applied(held, action)
            assert 0 < acknowledged(live.predict_proba, X[:1].assign(person=task)).min() < 1
            if mine := sorted(pair for pair in held if pair[0] == task):
                assert numbers_in(acknowledged(live.labels, task)) == mine
    (folder / f"{me}.finished").touch()
    while not settled.value:
        time.sleep(0.05)
    np.save(folder / f"{me}.npy", acknowledged(live.predict_proba, questions()))


def refresh(live, stop, refreshes):
    while not stop.value:
        acknowledged(live.refresh)
        refreshes.value += 1


def questions():
    tasks = [SHARED, *(f"w{me}-{n}" for me in range(WRITERS) for n in range(6))]
    return X[: len(tasks)].assign(person=tasks)


def audit(live, folder):
    """The labels that the writers added, which must be those of their ledgers."""
    found, counts = numbers_in(live.labels()), Counter()
    assert sum(number == 0 for _, number in found) == len(X), "a source's label was lost"
    for me in range(WRITERS):
        lines = list(map(json.loads, (folder / f"{me}.ledger").read_text().splitlines()))
        held = set()
        for action, _ in zip(lines[::2], lines[1::2], strict=False):
            held = applied(held, action)
            counts[action[0]] += 1
        # The call that a killed writer was making took effect wholly, or not at all.
        allowed = [held, applied(held, lines[-1])] if len(lines) % 2 else [held]
        mine = [pair for pair in found if pair[1] and (pair[1] - 1) % WRITERS == me]
        assert mine in map(sorted, allowed), f"writer {me}'s labels differ from its ledger"
    return [pair for pair in found if pair[1]], counts


def stress(url, seconds, folder, server=None):
    model = hs.TransferClassifier("person", key="visit", effort="linear", random_state=0)
    model.fit(X, Y).save(url)
    live, processes = hs.connect(url), multiprocessing.get_context("fork")
    live.adapt(*labelled([("warm", 7)])).predict_proba(X[:1])  # load the kernels before forking
    live.forget("warm")
    stop, settled, refreshes = (processes.RawValue("i", 0) for _ in range(3))
    writers = [
        processes.Process(target=write, args=(live, me, folder, stop, settled), daemon=True)
        for me in range(WRITERS)
    ]
    refresher = processes.Process(target=refresh, args=(live, stop, refreshes), daemon=True)
    for process in *writers, refresher:
        process.start()
    time.sleep(seconds / 2)
    writers[0].kill()
    if server:
        server.stop()
        server.start()
    time.sleep(seconds / 2)
    stop.value = 1
    refresher.join()
    while any(each.is_alive() and not finished(folder, me) for me, each in enumerate(writers)):
        time.sleep(0.05)
    settled.value = 1
    for writer in writers:
        writer.join()
    assert [process.exitcode for process in (*writers[1:], refresher)] == [0] * WRITERS
    labels, counts = acknowledged(audit, live, folder)
    alone = hs.load(url)
    expected, stored = alone.predict_proba(questions()), alone.labels().query("weight < 1")
    for me in range(1, WRITERS):
        assert_allclose(np.load(folder / f"{me}.npy"), expected, atol=1e-9)
    # Refreshing rounds the rows' last digits. That reorders them, which inference feels a little.
    replayed = alone.forget(alone.tasks_).adapt(*labelled(labels))
    tables = (each.sort_values(["person", "weight"]) for each in (stored, replayed.labels()))
    assert_frame_equal(*(each.reset_index(drop=True) for each in tables), atol=1e-3)
    assert_allclose(replayed.predict_proba(questions()), expected, atol=2e-3)
    assert min(counts["adapt"], counts["forget"], refreshes.value) > 0, "too little happened"
    print(
        f"{counts['adapt']:,} adapts, {counts['forget']:,} forgets and {refreshes.value} "
        f"refreshes: none lost or undone. Predictions equal one process's."
    )


def finished(folder, me):
    return (folder / f"{me}.finished").exists()


if __name__ == "__main__":
    warnings.simplefilter("ignore", hs.DataWarning)
    where, seconds = sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 60
    with ExitStack() as stack:
        folder, server = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if where != "sqlite":
            server = stack.enter_context(postgres.Server(durable=True))
        url = server.empty_database() if server else f"sqlite:///{folder / 'stress.db'}"
        stress(url, seconds, folder, server if where == "restart" else None)
