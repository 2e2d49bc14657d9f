"""Databases that are set up in other ways, or are busy."""

import re
import socket
import sqlite3
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
import sqlalchemy as sa
from pandas.testing import assert_frame_equal
from test_databases import execute
from test_every_store import NEW, NEW_Y, during_refresh, model

import headstart as hs
from headstart.storage.sql import tables
from headstart.storage.sql.dialects import sqlite

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")


def use_fully(url):
    live = hs.connect(url).adapt(NEW.assign(person="é😀"), NEW_Y).forget("p0").refresh()
    assert len(live.labels("é😀")) == len(NEW) and "p0" not in live.tasks_
    model().save(url, overwrite=True)
    assert_frame_equal(live.labels(), model().labels())


@pytest.mark.parametrize("made_earlier", [False, True])
def test_all_tables_can_be_published(server, made_earlier):
    url, identity = (
        server.empty_database(),
        sa.text("SELECT relreplident FROM pg_class WHERE relname = 'headstart_model'"),
    )
    execute(url, sa.text("CREATE PUBLICATION everything FOR ALL TABLES"))
    try:
        model().save(url)
        if made_earlier:
            execute(url, sa.text("ALTER TABLE headstart_model REPLICA IDENTITY DEFAULT"))
        use_fully(url)
        assert execute(url, identity) == [("f",)]
    finally:
        execute(url, sa.text("DROP PUBLICATION everything"))


def test_the_refresh_lock_outlasts_the_servers_limit_on_idle_transactions(server, monkeypatch):
    def idle():
        time.sleep(1)
        locks.extend(execute(url, sa.text("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'")))

    model().refresh().save(url := server.empty_database())
    live, locks = hs.connect(f"{url}?options=-cidle_in_transaction_session_timeout%3D700"), []
    during_refresh(monkeypatch, live, idle)
    live.refresh()
    assert len(locks) == 1


def test_waiting_writers_leave_room_for_predictions(url):
    model().save(url)
    live, other = hs.connect(url).adapt(NEW, NEW_Y), hs.connect(url)
    live.predict(NEW)
    with ThreadPoolExecutor(21) as pool, other._repository.writing(alone=True):
        writes = [pool.submit(live.adapt, NEW[:1], NEW_Y[:1]) for _ in range(20)]
        assert not wait(writes, timeout=1).done
        assert len(pool.submit(live.predict, NEW).result(timeout=10)) == len(NEW)
    assert len(live.labels("new0")) == 24


def test_the_second_of_two_hosts_is_used_when_the_first_is_down(server):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        url = server.empty_database().replace("@", f"@127.0.0.1:{down.getsockname()[1]},")
        model().save(url)
        use_fully(url)


def test_a_sql_ascii_database_works(server):
    import psycopg

    with psycopg.connect(url := server.empty_database(), autocommit=True) as connection:
        connection.execute("CREATE DATABASE ascii ENCODING SQL_ASCII TEMPLATE template0")
    model().save(url := url.removesuffix("postgres") + "ascii")
    use_fully(url)


def test_another_schemas_model_is_neither_used_nor_replaced(server):
    model().forget("p7").save(url := server.empty_database())
    execute(url, sa.text("CREATE SCHEMA tenant"))
    try:
        both = f"{url}?options=-csearch_path%3Dtenant,public"
        for call in hs.connect, lambda place: model().save(place, overwrite=True):
            with pytest.raises(hs.InputError, match=r"search_path.*'tenant'.*'public'"):
                call(both)
        model().save(both.removesuffix(",public"))
        use_fully(both)
        assert len(hs.connect(url).tasks_) == 7
    finally:
        execute(url, sa.text("DROP SCHEMA tenant CASCADE"))


@pytest.mark.parametrize("statement", ["PRAGMA wal_checkpoint", "COMMIT"])
def test_no_write_begins_during_a_checkpoint_or_the_commit_that_may_make_one(
    tmp_path, monkeypatch, statement
):
    def trace(text):
        if text.startswith("BEGIN IMMEDIATE"):
            begun.append(text)
        elif text.startswith(statement) and begun and not writes:
            writes.append(pool.submit(other.adapt, NEW, NEW_Y))
            wait(writes, timeout=0.5)
            meanwhile.extend(begun[1:])

    def connect(database, real=sqlite3.connect, **by_name):
        (opened := real(database, **by_name)).set_trace_callback(trace)
        return opened

    model().adapt(NEW, NEW_Y).save(url := f"sqlite:///{tmp_path / 'a.db'}")
    begun, writes, meanwhile = [], [], []
    monkeypatch.setattr(sqlite3, "connect", connect)
    live, other = hs.connect(url), hs.connect(url)
    with ThreadPoolExecutor(1) as pool:
        live.forget("p0")
    assert writes[0].result() and len(begun) == 2 and not meanwhile


def test_a_writer_that_waits_too_long_for_sqlite_says_so(tmp_path, monkeypatch):
    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    live = hs.connect(url)
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0.05)
    with live._repository.writing(), pytest.raises(hs.StoreError, match="database is locked"):
        hs.connect(url).adapt(NEW, NEW_Y)


def said_by(call):
    with pytest.raises((hs.InputError, hs.StoreError)) as caught:
        call()
    return "".join(traceback.format_exception(caught.value.with_traceback(None)))


def test_a_damaged_or_overlong_task_is_not_named(url):
    assert "private" not in said_by(
        lambda: model().adapt(NEW.assign(person="private" * 300), NEW_Y).save(url)
    )
    model().adapt(NEW.assign(person="private"), NEW_Y).save(url)
    live, tasks = hs.connect(url), tables.tasks
    execute(url, tasks.update().where(tasks.c.name == b"private").values(content=b"private"))
    for call in live.labels, live.refresh, lambda: hs.load(url):
        said = said_by(call)
        assert "private" not in said
        checksum = int(re.search(r"headstart_tasks is (-?\d+)", said)[1])
        found = execute(url, sa.select(tasks.c.name).where(tasks.c.checksum == checksum))
        assert found == [(b"private",)]


def test_the_row_that_postgresql_refuses_is_not_quoted(server):
    model().adapt(NEW.assign(person="private"), NEW_Y).save(url := server.empty_database())
    execute(url, sa.text("ALTER TABLE headstart_tasks ADD CHECK (name <> 'private') NOT VALID"))
    said = said_by(hs.connect(url).refresh)
    assert "check constraint" in said and "private" not in said and b"private".hex() not in said


def test_the_id_that_sqlite_cannot_read_is_not_quoted(tmp_path):
    model().adapt(NEW.assign(person="private"), NEW_Y).save(url := f"sqlite:///{tmp_path / 'a.db'}")
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("UPDATE headstart_tasks SET name = name || x'ff'")
    said = said_by(hs.connect(url).labels)
    assert "UTF-8" in said and not re.search(r"'p(0|rivate)", said)
