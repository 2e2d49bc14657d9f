"""Commands that race, are killed or are interrupted, each in a process of its own."""

import os
import signal
import subprocess
import sys

import pytest
from simulated import people

import headstart as hs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

KILLED_IN_MID_WRITE = """
import os, runpy, signal, numpy
numpy.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
runpy.run_module("headstart", run_name="__main__")
"""


def start(*arguments, launch=("-m", "headstart"), **streams):
    command = [sys.executable, *launch, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **streams)


def finish(process):
    errors = process.communicate(timeout=120)[1]
    return process.returncode, errors


@pytest.fixture
def model(tmp_path):
    X, y = people(4)
    hs.LearnedPriorLogistic("person").fit(X, y).save(tmp_path / "model")
    return tmp_path / "model"


def adapting(model, task):
    X, y = people(1, 6)
    X.assign(person=task, answer=y).to_csv(table := model.with_name(f"{task}.csv"), index=False)
    return "adapt", model, table, "--label", "answer"


def test_adapts_at_once_lose_no_labels(model):
    with hs.locked(model):  # both queue here, so they really do compete
        racers = [start(*adapting(model, task)) for task in ("ann", "bob")]
        with pytest.raises(subprocess.TimeoutExpired):
            racers[0].wait(4)
    assert [finish(racer)[0] for racer in racers] == [0, 0]
    assert {"ann", "bob"} <= set(hs.load(model).tasks_)


def test_refresh_and_forget_read_the_model_under_the_lock(model):
    with hs.locked(model):
        waiting = [start("refresh", model), start("forget", model, "p0")]
        with pytest.raises(subprocess.TimeoutExpired):
            waiting[0].wait(4)
        hs.load(model).adapt(*people(1, prefix="late")).save(model)
    assert [finish(process)[0] for process in waiting] == [0, 0]
    assert hs.load(model).tasks_.tolist() == ["late0", "p1", "p2", "p3"]


def test_a_kill_in_mid_write_leaves_the_old_file_and_frees_the_lock(model):
    before = model.read_bytes()
    killed = start(*adapting(model, "ann"), launch=("-c", KILLED_IN_MID_WRITE))
    assert finish(killed)[0] == -signal.SIGKILL
    with hs.locked(model):
        assert model.read_bytes() == before


def test_ctrl_c_ends_quietly(model):
    process = start("predict", model, "-", stdin=subprocess.PIPE)
    # More than a pipe holds, so this returns only once the command is reading.
    process.stdin.write("person,price\n" * 100_000)
    process.stdin.flush()
    process.send_signal(signal.SIGINT)
    assert finish(process) == (130, "")


@pytest.mark.parametrize("command", ["predict", "explain"])
def test_a_closed_pipe_ends_quietly(model, command):
    people(4)[0].to_csv(table := model.with_name("rows.csv"), index=False)
    reader, writer = os.pipe()
    os.close(reader)
    process = start(command, model, *[table] * (command == "predict"), stdout=writer)
    os.close(writer)
    assert finish(process) == (141, "")
