"""Behind the real uWSGI and PgBouncer."""

import json
import os
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import postgres
import pytest
from test_every_store import NEW, NEW_Y, during_refresh, model

import headstart as hs

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")

ROW = {"price": 50.0, "distance": 3.0, "colour": "red", "weekend": False}
ASKED = [ROW | {"person": f"p{number}"} for number in range(8)]


def required(program, name):
    if program is None:
        stop = pytest.fail if os.environ.get("HEADSTART_NEEDS_SERVERS") else pytest.skip
        stop(f"{name} is not installed, so its tests did not run.")
    return program


@pytest.fixture
def pooled(server):
    required(postgres.pgbouncer(), "PgBouncer")
    server.empty_database()
    with server.pooled(size=3) as url:
        model().save(url)
        yield url


@contextmanager
def workers(url):
    """Yields a function that posts a row to one of four."""
    debians = shutil.which("uwsgi_python{}{}".format(*sys.version_info))
    uwsgi = shutil.which("uwsgi", path=Path(sys.executable).parent) or debians
    port = postgres.free_port()
    command = [required(uwsgi, "uWSGI for this Python"), "--http-socket", f"127.0.0.1:{port}"]
    command += ["--master", "--processes", "4", "--threads", "2", "--need-app", "--disable-logging"]
    command += ["--wsgi-file", Path(__file__).with_name("wsgi_app.py")]
    paths = [str(Path(hs.__file__).parents[1]), *(p for p in sys.path if "site-packages" in p)]
    given = {"MODEL": url, "ROW": json.dumps(ASKED[0]), "PYTHONPATH": os.pathsep.join(paths)}

    def post(row):
        with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            connection.request("POST", "/", json.dumps(row))
            return json.load(connection.getresponse())

    with postgres.serving(command, port, env=os.environ | given):
        yield post


def assert_own_answers(answers, *models):
    """Each is what one of the models gives for that request's task, and for no other task."""
    chances = np.array([each.predict_proba(ASKED)[:, 1] for each in models])
    found = np.array([answer["chance"] for answer in answers])
    matches = (abs(found[:, None, None] - chances) < 1e-7).any(axis=1)
    assert (matches == np.tile(np.eye(8, dtype=bool), (len(answers) // 8, 1))).all()
    assert len({answer["worker"] for answer in answers}) == 4


def test_workers_connected_before_the_fork_give_each_task_its_own_answer(url):
    model().save(url)
    with workers(url) as post, ThreadPoolExecutor(16) as pool:
        assert_own_answers(list(pool.map(post, ASKED * 250)), model())


def test_so_they_do_through_pgbouncer_while_labels_arrive_and_a_refresh_runs(pooled, monkeypatch):
    live, sampled, answered = hs.connect(pooled), threading.Event(), threading.Event()
    refreshed = model().refresh()
    during_refresh(monkeypatch, live, lambda: (sampled.set(), answered.wait(120)))
    with workers(pooled) as post, ThreadPoolExecutor(16) as pool:

        def ask(number):
            if number == 1000:
                answered.set()
            if number % 10 == 0:
                post(ROW | {"person": f"new{number % 70}", "buys": "yes"})
            return post(ASKED[number % 8])

        refresh = pool.submit(live.refresh)
        assert sampled.wait(60)
        try:
            answers = list(pool.map(ask, range(2000)))
        finally:
            answered.set()
        refresh.result()
        assert_own_answers(answers, model(), refreshed)
    assert live.labels().person.str.startswith("new").sum() == 200


def test_refreshes_take_turns_through_a_pool_smaller_than_their_number(pooled):
    handles, inside = [hs.connect(pooled) for _ in range(4)], []

    def refresh(live):
        with live._repository.refreshing():
            inside.append(live)
            time.sleep(0.1)
            live.adapt(NEW, NEW_Y)
            assert inside == [live]
            inside.clear()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(refresh, handles))
    assert len(handles[0].refresh().forget("new1").labels("new0")) == 16
