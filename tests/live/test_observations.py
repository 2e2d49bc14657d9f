"""Every store keeps rows as they were given, and older stores are brought up to that."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sql
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import headstart as hs
from headstart.storage.sql import tables

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")

RELEASED = Path(__file__).parent.parent / "released"
OLD_DATABASE = RELEASED / "schema1" / "classes-rich.db"
KILLED_IN_MID_MIGRATION = """
import os, signal, sys
import headstart as hs
from headstart.storage.migrations.databases import Schema1Store

write = Schema1Store.write
Schema1Store.write = lambda *given: (write(*given), os.kill(os.getpid(), signal.SIGKILL))
hs.connect(sys.argv[1]).forget("nobody")
"""


def orders(count, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"shop": [f"s{n % 10}" for n in range(count)], "price": rng.normal(size=count)}
    )
    X["receipt"] = [f"secret-{seed}-{n}" for n in range(count)]
    X["at"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(10**13, size=count), "us")
    return X.assign(offer="none"), pd.Series(X.price + rng.normal(size=count) > 0, name="sold")


def fitted():
    return hs.LearnedPriorLogistic("shop", key="receipt").fit(*orders(300))


def by_receipt(table):
    return table.sort_values("receipt", ignore_index=True).sort_index(axis="columns")


def test_labels_are_exactly_what_was_given(housed):
    writer, reader = housed(fitted())
    (X, y), (later, later_y) = orders(300), orders(5, seed=1)
    writer.adapt(later[:4], later_y[:4]).adapt(later.iloc[4].to_dict(), bool(later_y[4]))
    given = by_receipt(pd.concat([X.assign(sold=y), later.assign(sold=later_y)]))
    for _ in range(2):
        assert_frame_equal(by_receipt(reader.labels()), given, check_exact=True, check_dtype=False)
        writer.refresh()


def test_a_column_that_was_constant_counts_after_a_refresh(housed):
    live = housed(fitted())[0]
    later = orders(200, seed=1)[0].assign(offer="half price")
    live.adapt(later, np.ones(200, bool)).refresh(force=True)
    rows = pd.DataFrame(
        {"shop": "new", "price": 0, "at": later["at"][0], "offer": ["none", "half price"]}
    )
    without, offered = live.predict_proba(rows)[:, 1]
    assert without < 0.65 and offered > 0.85


@pytest.mark.parametrize("place", ["model", "sqlite:///model"])
def test_a_forgotten_key_is_erased(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def stored():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    (model := fitted()).save(place)
    assert b"secret-0-123" in stored()
    if place == "model":
        model.forget("s3", keys="secret-0-123").save(place)
    else:
        hs.connect(place).forget("s3", keys="secret-0-123")
    assert b"secret-0-123" not in stored() and b"secret-0-133" in stored()


def as_schema_1(url):
    """The released database's content, in this one."""
    hs.LearnedPriorLogistic("shop").fit(*orders(40)).save(url)
    engine = sql.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with (
        engine.begin() as new,
        closing(sqlite3.connect(f"file:{OLD_DATABASE}?immutable=1", uri=True)) as old,
    ):
        new.exec_driver_sql("ALTER TABLE headstart_tasks DROP observations")
        old.row_factory = sqlite3.Row
        for table in tables.model, tables.tasks:
            new.execute(table.delete())
            new.execute(
                table.insert(), [dict(row) for row in old.execute(f"SELECT * FROM {table.name}")]
            )
    return engine


def version_of(engine):
    with engine.connect() as connection:
        return connection.scalar(sql.select(tables.model.c.schema_version))


def test_a_migration_that_is_killed_changes_nothing_and_the_next_keeps_everything(url):
    engine, file = as_schema_1(url), hs.load(RELEASED / "format2/diners/classes-rich.headstart")
    rows = file.labels()
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_MID_MIGRATION, url])
    assert killed.returncode == -signal.SIGKILL
    live = hs.connect(url)
    for version in 1, tables.SCHEMA_VERSION:
        assert version_of(engine) == version
        assert_frame_equal(live.labels(), rows)
        assert_allclose(live.predict_proba(rows[:50]), file.predict_proba(rows[:50]), atol=1e-6)
        live.forget("nobody")
    engine.dispose()


def test_changing_a_table_afterwards_changes_no_stored_row():
    X, y = orders(300)
    model, given = hs.LearnedPriorLogistic("shop", key="receipt").fit(X, y), sorted(X.price)
    X.iloc[:, X.columns.get_loc("price")] = 0.0
    assert sorted(model.labels().price) == given


def test_damaged_observations_are_named(tmp_path):
    fitted().save(url := f"sqlite:///{tmp_path / 'shops.db'}")
    with closing(sqlite3.connect(tmp_path / "shops.db")) as database, database:
        changed = "CAST(replace(CAST(observations AS TEXT), 'none', 'some') AS BLOB)"
        database.execute(f"UPDATE headstart_tasks SET observations = {changed}")
    with pytest.raises(hs.InputError, match="damaged"):
        hs.connect(url).labels()


def test_answers_follow_the_rows_of_a_table_whose_tasks_are_mixed():
    model, X = fitted(), orders(30, seed=1)[0]
    alone = [model.predict_proba(X[row : row + 1])[0] for row in range(len(X))]
    assert_allclose(model.predict_proba(X), alone, atol=1e-9)
