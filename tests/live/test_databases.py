"""What only a database does: moving models, guarding them, streaming, and failing clearly."""

import copy
import pickle
import shutil
import traceback
from pathlib import Path

import diners
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from postgres import PASSWORD
from test_every_store import NEW, NEW_Y, X, Y, during_refresh, model, rows_of

import headstart as hs
from headstart.core.upkeep.refreshing import Translation
from headstart.storage.sql import publishing, sampling, store, tables
from headstart.storage.urls import without_password

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")

RELEASED = Path(__file__).parent.parent / "released"


def execute(url, statement):
    engine = sa.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
    )
    with engine.begin() as connection:
        result = connection.execute(statement)
        return result.all() if result.returns_rows else None


@pytest.fixture
def live(url):
    model().save(url)
    return hs.connect(url)


@pytest.fixture
def small_pages(monkeypatch):
    for module in store, publishing:
        monkeypatch.setattr(module, "PAGE_TASKS", 3)


@pytest.mark.parametrize("name", ["format1/knn-3", "format2/diners/classes-rich"])
def test_a_model_comes_back_from_a_database_byte_for_byte(url, name, tmp_path, small_pages):
    (original := hs.load(RELEASED / f"{name}.headstart")).save(tmp_path / "before")
    original.save(url)
    hs.connect(url).save(second := f"sqlite:///{tmp_path / 'second.db'}")
    hs.load(second).save(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_a_database_of_the_first_schema_predicts_as_recorded(tmp_path):
    shutil.copy(RELEASED / "schema1" / "classes-rich.db", tmp_path / "old.db")
    found = diners.replay(hs.connect(f"sqlite:///{tmp_path / 'old.db'}"), "classes-rich")
    recorded = np.loadtxt(RELEASED / "format2" / "diners" / "classes-rich.txt")
    assert_allclose(found, recorded, rtol=1e-4, atol=1e-4)


def test_a_stale_copy_cannot_bring_a_deleted_task_back(live, url):
    stale = hs.load(url)
    live.forget("p0")
    with pytest.raises(hs.InputError, match=r"already holds a model.*overwrite=True"):
        stale.save(url)
    assert "p0" not in live.tasks_ and "p0" in stale.tasks_


def test_connections_follow_a_model_that_is_replaced_on_purpose(live, url):
    live.set_params(n_jobs=2)
    new = hs.LearnedPriorLogistic("who").fit(NEW.rename(columns={"person": "who"}), NEW_Y)
    new.save(url, overwrite=True)
    assert_frame_equal(live.labels(), new.labels())
    assert (live.task, live.n_jobs) == ("who", 2)
    model(hs.Pooled).save(url, overwrite=True)
    with pytest.raises(hs.InputError, match="Connect again"):
        live.predict(X)


def test_a_failed_save_leaves_the_old_model(live, url):
    too_long = model().adapt(NEW[:1].assign(person="z" * 3000), ["yes"])
    with pytest.raises(hs.InputError, match="ids of up to 2,000 bytes"):
        too_long.save(url, overwrite=True)
    assert_frame_equal(live.labels(), model().labels())


def test_copies_never_write_to_the_database(live):
    assert "new0" in copy.deepcopy(live).adapt(NEW, NEW_Y).tasks_
    with pytest.raises(hs.InputError, match="drop every label"):
        live.fit(NEW, NEW_Y)
    with pytest.raises(hs.InputError, match="cannot be pickled"):
        pickle.dumps(live)
    assert_frame_equal(live.labels(), model().labels())


def test_a_database_file_is_not_taken_for_a_model_file(tmp_path):
    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    for in_use in (False, True):
        live = hs.connect(url) if in_use else None
        for call in hs.load, model().save:
            with pytest.raises(hs.InputError, match="Name it by its URL: sqlite:///"):
                call(tmp_path / "a.db")
    assert len(live.tasks_) == 8


def test_forgetting_leaves_nothing_of_a_task_in_the_file(tmp_path):
    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    hs.connect(url).adapt(NEW.assign(person="private name", colour="private colour"), NEW_Y)
    assert b"private" in (tmp_path / "a.db").read_bytes()
    live = hs.connect(url)  # it stays open, as an application's does
    live.adapt(NEW.assign(person="private name"), NEW_Y).refresh().forget("private name")
    assert not any(b"private name" in path.read_bytes() for path in tmp_path.iterdir())
    live.refresh()
    assert not any(b"private" in path.read_bytes() for path in tmp_path.iterdir())


def test_forgetting_does_not_wait_for_a_reader(tmp_path):
    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    reader, writer = hs.connect(url), hs.connect(url)
    with reader._repository.reading() as view:
        assert "p0" not in writer.forget("p0").tasks_ and "p0" in view.store.names()
    with writer._repository.reading() as view:
        assert view.store.connection.exec_driver_sql("PRAGMA busy_timeout").scalar() == 60_000


def test_labels_never_go_to_a_file_that_was_deleted(tmp_path):
    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    live = hs.connect(url)
    for path in tmp_path.iterdir():
        path.unlink()
    for _ in "deleted", "made again":
        for call in lambda: live.adapt(NEW, NEW_Y), lambda: live.predict(NEW), live.refresh:
            with pytest.raises(hs.StoreError, match="deleted or replaced while in use"):
                call()
        model().save(url, overwrite=True)
    assert "new0" in hs.connect(url).adapt(NEW, NEW_Y).tasks_


@pytest.mark.parametrize(
    "damage",
    [
        "tasks SET size = size - 1",
        "tasks SET size = 0",
        "tasks SET size = -1",
        "tasks SET size = 'x'",
        "tasks SET content = 'x'",
        "tasks SET name = x'ff' WHERE name = x'7030'",
        "tasks SET name = 'p0' WHERE name = x'7030'",
        "model SET schema_version = 'x'",
        "model SET state = 'x'",
    ],
)
def test_damage_is_named(damage, tmp_path):
    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    execute(url, sa.text(f"UPDATE headstart_{damage}"))
    with pytest.raises(hs.InputError, match="damaged"):
        hs.load(url)


def test_a_damaged_table_definition_is_named(tmp_path):
    model().save(url := f"sqlite:///{(path := tmp_path / 'a.db')}")
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE \xd4ABLE"))
    with pytest.raises(hs.StoreError, match="malformed database schema"):
        hs.connect(url)


def test_adapt_and_predict_touch_only_their_tasks(live, url):
    damage = tables.tasks.update().where(tables.tasks.c.name == b"p1").values(content=b"x" * 999)
    execute(url, damage)
    live.adapt(X[:1], Y[:1]).predict(X[:1])
    with pytest.raises(hs.InputError, match="rows are damaged"):
        live.predict(X)
    assert len(live.forget("p1").predict(X)) == len(X)


def test_missing_and_newer_models_are_named(url, tmp_path):
    with pytest.raises((FileNotFoundError, hs.InputError), match=r"No such file|holds no model"):
        hs.connect(url)
    assert not list(tmp_path.iterdir())
    model().save(url)
    live = hs.connect(url)
    execute(url, tables.model.update().values(schema_version=99))
    for call in lambda: hs.connect(url), lambda: live.forget("p0"):
        with pytest.raises(hs.InputError, match=r"newer release.*schema 99"):
            call()
    with pytest.raises(hs.InputError, match="newer release"):
        model().save(url, overwrite=True)


def test_changes_made_while_rows_are_copied_are_kept(live, url, small_pages, monkeypatch):
    other, expected, translate = hs.connect(url), model(), Translation.__call__
    acts = [
        lambda each: each.adapt(X[12:13], Y[12:13]).forget("p2"),  # in the page being copied
        lambda each: each.adapt(NEW, NEW_Y).forget("p0"),  # behind it
        lambda each: each.forget("p1").adapt(X[12:14], Y[12:14]),
        *[lambda each: each.adapt(NEW[:1], NEW_Y[:1])] * 4,  # until it must stop catching up
    ]

    def act_and_translate(self, *arguments):
        if acts:
            acts[0](other), acts.pop(0)(expected)
        return translate(self, *arguments)

    monkeypatch.setattr(Translation, "__call__", act_and_translate)
    live.refresh()
    assert not acts
    assert_frame_equal(rows_of(other), rows_of(expected))
    assert len(execute(url, sa.select(tables.tasks.c.name))) == len(expected.tasks_)


def test_a_refresh_that_dies_changes_nothing_and_is_cleared_up(live, url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(publishing.Publication, "_switch", lambda *_: 1 / 0)
        patch.setattr(publishing.Publication, "_sweep", lambda *_: None)
        with pytest.raises(ZeroDivisionError):
            live.refresh()
    assert_frame_equal(live.labels(), model().labels())
    live.forget("p0")
    names = [name for (name,) in execute(url, sa.select(tables.tasks.c.name))]
    assert b"p0" not in names and len(names) == 14
    live.refresh()
    assert len(execute(url, sa.select(tables.tasks.c.name))) == 7


def test_a_refresh_does_not_undo_a_replacement(live, url, monkeypatch):
    new = model().forget("p0")
    during_refresh(monkeypatch, live, lambda: new.save(url, overwrite=True))
    with pytest.raises(hs.StoreError, match="replaced during this refresh"):
        live.refresh()
    assert_frame_equal(live.labels(), new.labels())


def test_a_store_too_large_for_memory_learns_from_a_sample(url, small_pages, monkeypatch):
    rows = pd.concat([X.assign(person=X.person + copy) for copy in "abcde"], ignore_index=True)
    rows = pd.concat([rows, rows.assign(person="giant")], ignore_index=True)
    rows["size"] = pd.Categorical(["large"] * len(rows), ["small", "large"], ordered=True)
    labels = pd.Series(np.tile(Y, 10), name="buys")
    labels[400], rows.loc[300, "size"], rows.loc[200:230, "colour"] = "rare", "small", "pink"
    (plain := hs.LearnedPriorLogistic("person").fit(rows, labels)).save(url)
    monkeypatch.setattr(sampling, "MOST_ROWS", 100)
    monkeypatch.setattr(sampling, "_FEWEST_TASKS", 5)
    learned, learn = [], type(plain)._learn
    monkeypatch.setattr(
        type(plain), "_learn", lambda self, sources: learned.append(sources) or learn(self, sources)
    )
    live = hs.connect(url).refresh()
    (sources,) = learned
    assert 50 < len(sources.batch.labels) < 250 and sources.batch.sizes.max() < 30
    assert [f.levels for f in sources.schema.features if f.name == "size"] == [["small", "large"]]
    assert_frame_equal(rows_of(live), rows_of(plain), atol=2e-3)
    assert len(live.related("giant")) == len(set(sources.batch.names) - {"giant"})


def test_a_lost_connection_is_a_clear_error_and_the_next_call_reconnects(server):
    model().save(url := server.empty_database())
    live = hs.connect(url).adapt(NEW, NEW_Y)
    server.stop()
    try:
        with pytest.raises(hs.StoreError, match=r"Lost the connection to postgresql://app:\*\*\*@"):
            live.predict(NEW)
        with pytest.raises(hs.StoreError, match="Cannot use"):
            live.forget("new0")
    finally:
        server.start()
    assert len(live.labels("new0")) == 4


def test_no_error_shows_a_password(server):
    good, host = server.empty_database(), f"127.0.0.1:{server.port}"
    for url in (
        good,
        f"{good}missing",
        good.replace(PASSWORD, f"{PASSWORD}-wrong"),
        good.replace(PASSWORD, f"x@{PASSWORD}"),
        good.replace(PASSWORD, f"x@y/{PASSWORD}"),
        good.replace(PASSWORD, f"x?y@{PASSWORD}"),
        good.replace("postgresql", "mysql"),
        f"postgresql://app:{PASSWORD}/d0",
        f"postgresql://app@{host}/missing?password={PASSWORD}",
        f"{good}?nonsense=1",
        f"{good}?port=x",
        f"{good}?prepare_threshold=0",
        f"{good}?row_factory=x",
        f"{good}\n",
        good.replace(PASSWORD, f"{PASSWORD}\ud800"),
    ):
        with pytest.raises((hs.InputError, hs.StoreError)) as caught:
            hs.connect(url)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_garbled_url_is_not_named_as_a_missing_file():
    url = f"postgresql://app:{PASSWORD}@127.0.0.1/db"
    for place in Path(url), f" {url}", f'"{url}"', f"jdbc:{url}", f"user=app password={PASSWORD}":
        for call in hs.load, model().save, lambda place: hs.locked(place).__enter__():
            with pytest.raises(hs.InputError, match="is not a URL") as caught:
                call(place)
            assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://host:5432/db", "postgresql://host:5432/db"),
        ("postgresql://ann@[::1]:5432/db", "postgresql://ann@[::1]:5432/db"),
        ("postgresql://ann:a:b/c?d@e@host/db", "postgresql://ann:***@host/db"),
        ("postgresql://host/db?user=ann&password=a@b", "postgresql://host/db"),
        ("sqlite:///C:/people.db", "sqlite:///C:/people.db"),
    ],
)
def test_urls_as_shown(url, shown):
    assert without_password(url) == shown


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:", "sqlite://a.db", "a.db"])
def test_a_url_that_names_no_file_is_refused(url):
    with pytest.raises(hs.InputError, match=r"sqlite:///people\.db"):
        hs.connect(url)
