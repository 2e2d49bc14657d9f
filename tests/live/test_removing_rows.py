"""Single rows leave every store, and stay out."""

import pickle

import numpy as np
import pytest
import sqlalchemy as sa
from pandas.testing import assert_frame_equal
from test_databases import execute
from test_every_store import NEW, NEW_Y, during_refresh, model, rows_of

import headstart as hs
from headstart.core.upkeep.refreshing import Translation
from headstart.storage.sql import publishing, tables

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")

# One row of new0 and all of new1 are wrong, and their weight tells them apart.
WRONG = np.isin(np.arange(len(NEW)), [1, 4, 5, 6, 7])
ROWS = NEW.assign(colour=np.where(WRONG, "private", "pink"))


def mistaken():
    return model().adapt(ROWS, NEW_Y, 1 + WRONG)


def corrected():
    return model().adapt(ROWS[~WRONG], NEW_Y[~WRONG])


def remove(live, drop=lambda held: held.weights == 2, names=("new0", "new1", "new2", "nobody")):
    with live._repository.writing() as view:
        view.store.remove_rows(np.array(names, object), drop)


def test_marked_rows_go_and_so_does_a_task_left_with_none(housed, tmp_path):
    writer, reader = housed(mistaken())
    reader.predict_proba(NEW)
    for names in ["new1"], ["new1"], ["new0", "new2", "nobody"]:
        remove(writer, names=names)
    assert reader.tasks_.tolist() == corrected().tasks_.tolist()
    assert_frame_equal(reader.labels(), corrected().labels())
    np.testing.assert_allclose(reader.predict_proba(NEW), corrected().predict_proba(NEW))
    reader.save(tmp_path / "saved")
    kept = (tmp_path / "saved").read_bytes()
    kept += b"" if reader._repository.is_shared else pickle.dumps(reader)
    assert b"pink" in kept and b"private" not in kept and b"new1" not in kept


def test_a_failed_removal_changes_nothing(housed):
    writer, reader = housed(mistaken())
    with pytest.raises(ZeroDivisionError):
        remove(writer, lambda _: 1 / 0)
    assert_frame_equal(reader.labels(), mistaken().labels())


def test_rows_removed_while_a_refresh_learns_stay_out(housed, monkeypatch):
    refresher, other = housed(mistaken())
    during_refresh(monkeypatch, refresher, lambda: remove(other))
    assert_frame_equal(rows_of(refresher.refresh()), rows_of(corrected()))


@pytest.mark.parametrize(
    "step", [(Translation, "__call__"), (publishing.Publication, "_switch")], ids=["read", "copied"]
)
def test_rows_that_a_refresh_has_taken_stay_out(url, monkeypatch, step):
    mistaken().save(url)
    original, stored = getattr(*step), []

    def remove_first(*arguments):
        if not stored:
            remove(hs.connect(url))
            sizes = sa.select(tables.tasks.c.name, tables.tasks.c.size)
            stored.extend(execute(url, sizes.where(tables.tasks.c.name < b"new2")))
        return original(*arguments)

    monkeypatch.setattr(*step, remove_first)
    assert_frame_equal(rows_of(hs.connect(url).refresh()), rows_of(corrected()))
    assert stored == [(b"new0", 3)]


def test_removed_rows_are_erased_from_sqlites_files(tmp_path):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    model().save(url := f"sqlite:///{tmp_path / 'a.db'}")
    live = hs.connect(url).adapt(ROWS, NEW_Y, 1 + WRONG)
    assert b"private" in on_disk()
    remove(live)
    assert b"private" not in on_disk()
