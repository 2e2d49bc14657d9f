"""A lone task's posterior is kept between calls, and never outlasts the rows that it came from."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_allclose
from simulated import people

from headstart.core.serving import cache as recent

X, y = people()


def assert_up_to_date(model, row):
    """Two tasks at once are always conditioned afresh."""
    expected = model.predict_proba([row, row | {"person": "other"}])[:1]
    for _ in range(2):
        assert_allclose(model.predict_proba(row), expected, rtol=1e-7)


def test_one_row_follows_every_change(fitted):
    row, twin = X.iloc[0].to_dict(), copy.deepcopy(fitted)
    assert_up_to_date(fitted, row)
    assert_up_to_date(fitted.adapt(row, "yes"), row)
    assert_up_to_date(twin, row)
    assert_up_to_date(fitted.forget("p0"), row)
    for label, weight in (("yes", 1), ("no", 1), ("no", 2)):
        assert_up_to_date(fitted.adapt(row, label, weight), row)
        fitted.forget("p0")


def test_the_same_rows_are_conditioned_once_and_never_pickled(fitted):
    row = X.iloc[0].to_dict() | {"person": "zebedee"}
    prior, held = (
        fitted._state.prior,
        fitted.adapt(row, "yes")._store.get(np.array(["zebedee"], "O")),
    )
    assert recent.posterior_of(prior, held) is recent.posterior_of(prior, held)
    assert b"zebedee" not in pickle.dumps(prior)
    pickled = pickle.dumps(fitted.forget("zebedee"))
    assert b"zebedee" not in pickled
    assert_up_to_date(pickle.loads(pickled), row)


def test_a_forgotten_tasks_posterior_leaves_memory(fitted):
    held = fitted._store.get(np.array(["p0"], "O"))
    posterior = weakref.ref(recent.posterior_of(fitted._state.prior, held))
    gc.collect()
    assert posterior() is not None
    fitted.forget("p0")
    gc.collect()
    assert posterior() is None


def test_threads_share_a_bounded_cache(monkeypatch):
    monkeypatch.setattr(recent, "_ROOM", 10)
    cache = recent.Recent()

    def use(key):
        cache.keep(key % 7, f"posterior {key % 7}", 3)
        return cache.find(key % 5) in (None, f"posterior {key % 5}")

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(500)))
    cache.keep("too large", "posterior", 11)
    assert sum(cache.find(key) is not None for key in [*range(7), "too large"]) == 3
