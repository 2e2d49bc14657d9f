"""Forks in Python and in C, while connections and locks are in use."""

import ctypes
import os
import signal
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from test_every_store import NEW, NEW_Y, model

import headstart as hs

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore::headstart.DataWarning", "ignore:.*multi-threaded"),
]


def fork_in_c():
    return ctypes.PyDLL(None).fork()


def works_in_child(act, fork=None):
    if (pid := (fork or os.fork)()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            act()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


@pytest.fixture
def on_sqlite(tmp_path):
    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    return hs.connect(url).adapt(NEW, NEW_Y)


def test_a_child_works_though_another_thread_was_writing(url):
    model().save(url)
    live, writing = hs.connect(url).adapt(NEW, NEW_Y), threading.Event()

    def write():
        with live._repository.writing(alone=True), live._repository._decoding():
            writing.set()
            time.sleep(0.3)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(write)
        writing.wait()
        assert works_in_child(lambda: live.adapt(NEW, NEW_Y))
    assert len(live.labels("new0")) == 8


def test_a_child_that_drops_its_model_leaves_the_parent_connected(server):
    model().save(url := server.empty_database())
    live = hs.connect(url)
    assert works_in_child(live._repository.database.close, fork_in_c)
    assert len(live.tasks_) == 8


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="needs Linux's list of locks")
def test_a_child_forked_in_c_takes_sqlites_locks_for_itself(on_sqlite, tmp_path):
    """Without them, the last other process to close would delete the log that it writes to."""

    def act():
        on_sqlite.adapt(NEW, NEW_Y)
        ours = [s for s in Path("/proc/locks").read_text().splitlines() if f" {os.getpid()} " in s]
        assert any(f":{(tmp_path / 'a.db').stat().st_ino} " in line for line in ours)

    assert works_in_child(act, fork_in_c)
    assert len(on_sqlite.labels("new0")) == 8


def test_a_fork_that_could_not_wait_for_sqlite_is_named(on_sqlite):
    def act():
        with pytest.raises(hs.StoreError, match="forked in the middle of a call"):
            on_sqlite.adapt(NEW, NEW_Y)

    with on_sqlite._repository.writing():
        assert works_in_child(act, fork_in_c)
