"""A replayed task must not find copies of its query rows among its labels."""

from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_array_equal

from headstart.encoding.batch import Batch, Rows
from headstart.methods.transfer.copies import originals_of
from headstart.methods.transfer.replay import draw_episodes


def tasks_of(values, labels, tasks):
    rows = Rows.unlabelled(np.float32(values)[:, None])._replace(labels=np.array(labels, float))
    names = np.arange(tasks).astype(str).astype(object)
    return Batch(names, np.linspace(0, len(values), tasks + 1).astype(int), rows)


def test_copies_point_to_the_first_like_them_in_their_own_task():
    batch = tasks_of([5, 6, 5, 5, 7, 7], [1, 0, 1, 0, 1, 1], tasks=2)
    assert_array_equal(originals_of(batch), [0, 1, 0, 3, 4, 4])


def test_rows_without_repeats_have_no_originals():
    assert originals_of(tasks_of(np.arange(6), [0, 1] * 3, tasks=2)) is None


def test_repeats_that_disagree_are_no_copies():
    rng = np.random.default_rng(0)
    assert originals_of(tasks_of(rng.integers(3, size=200), rng.random(200) < 0.2, tasks=4)) is None


def test_no_copy_of_a_labelled_row_is_asked_about():
    rng = np.random.default_rng(0)
    batch = tasks_of(np.arange(100).repeat(3), rng.integers(2, size=100).repeat(3), tasks=5)
    sample = SimpleNamespace(batch=batch, lone_source=False, order=None, scores=1)
    episodes = draw_episodes(SimpleNamespace(sample=sample, sources=SimpleNamespace(rng=rng)))
    known, asked = (set(zip(rows.owners, rows.values[:, 0], strict=True)) for rows in episodes[:2])
    assert min(len(known), len(asked)) > 100
    assert not known & asked
