"""With a shuffle or without one, the answers are one machine's."""

import copy
import platform

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from simulated import people, spenders

import headstart as hs
from headstart import cluster
from headstart.cluster.frames import routing_hashes
from headstart.cluster.graphs import fused
from headstart.cluster.routing import layout, memory

pytestmark = pytest.mark.filterwarnings("ignore::headstart.NewLevelWarning")


@pytest.fixture(autouse=True)
def no_client():
    with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": "tasks"}):
        yield


def frame_of(*parts):
    return dd.from_map(lambda at: parts[at], range(len(parts)), meta=parts[0][:0])


def tasks_in(*parts):
    return frame_of(*(pd.DataFrame({"task": np.array(ids, int)}) for ids in parts))


def in_parts(rows, count):
    return dd.from_pandas(rows, npartitions=count, sort=False)


def shuffles(answers):
    return any("shuffle" in str(key) for key in answers.optimize().dask)


@pytest.mark.parametrize("at_once", [1_000_000, 100])
def test_the_survey_finds_every_link(monkeypatch, at_once):
    monkeypatch.setattr(layout, "_COMPARED_AT_ONCE", at_once)
    monkeypatch.setattr(layout, "_GLIMPSED", 2)
    rng = np.random.default_rng(0)
    query = [np.arange(50 * at, 50 * at + 50) for at in range(6)] + [[]]
    # Each partition overlaps a neighbour, and has one stray row.
    labelled = [np.r_[40 * at : 40 * at + 45, rng.integers(300)] for at in rng.permutation(9)]
    expected = [[at for at, ids in enumerate(labelled) if {*ids} & {*asked}] for asked in query]
    assert layout.survey(tasks_in(*query), tasks_in(*labelled), "task").sources == expected


def test_work_that_would_pile_up_is_shuffled():
    def is_direct(query, labelled):
        return layout.survey(tasks_in(*query), tasks_in(*labelled), "task") is not None

    assert is_direct([range(8)], [[at] for at in range(8)])
    assert not is_direct([range(9)], [[at] for at in range(9)])
    assert not is_direct([[1]], [[1] * 100] * 5)
    assert not is_direct([[1]] * 5, [[1] * 100])


def test_an_id_goes_to_one_place_whatever_its_type():
    for number in (0, -7, 10**18 - 1, 10**18, 2**64 - 1):
        forms = [[number], [str(number)], [f"{number}.0"], pd.Categorical([number])]
        forms += [[float(number)], pd.array([number], "Int8")] if abs(number) < 99 else []
        forms += [[number, "x"], [number, 2**62]]
        assert len({routing_hashes(pd.Series(form))[0] for form in forms}) == 1


def test_narrow_files_keep_their_partitions(tmp_path):
    """Dask would merge the files when it reads the task column alone."""
    X, y = people(8, 5)
    model = hs.LearnedPriorLogistic("person").fit(X, y)
    in_parts(X.assign(y=y, **{f"x{n}": 0.5 for n in range(20)}), 8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    answers = cluster.predict(model, frame, frame)
    assert not shuffles(answers)
    expected = model.adapt(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(answers.compute().sort_index().p_yes, expected, atol=1e-6)


def test_keys_weights_order_text_and_new_levels(route):
    def table(seed):
        X, y = people(12, 12, seed=seed)
        rng = np.random.default_rng(seed)
        X["row"], X["day"] = rng.integers(8, size=len(X)), rng.integers(99, size=len(X))
        X["shop"] = rng.choice(["a", "b", f"new {seed}", None], len(X))
        X["note"] = [" ".join(rng.choice(["red", "old", "big", "hat", "cup"], 4)) for _ in y]
        return X, y

    settings = {"key": "row", "order": "day", "column_types": {"note": "text"}}
    model = hs.TransferClassifier("person", effort="linear", random_state=0, **settings)
    model.fit(*table(0))
    (X, y), query = table(1), table(1)[0][:100]
    weights = X.index % 4 / 2
    labelled = in_parts(X.assign(y=y, n=weights), 7)
    answers = cluster.predict(model, labelled, in_parts(query, 2), weight="n")
    assert shuffles(answers) == (route == "shuffled")
    found = answers.compute().sort_index()
    assert found.dtypes.equals(answers.dtypes)
    pd.testing.assert_frame_equal(found[list(query)], in_parts(query, 2).compute())
    expected = copy.deepcopy(model).adapt(X, y, weights).predict_proba(query)
    np.testing.assert_allclose(found[["p_no", "p_yes"]], expected, atol=1e-6)


def test_one_partition_each_and_no_rows_at_all(route):
    X, y = people(4, 5)
    model, frame = hs.LearnedPriorLogistic("person").fit(X, y), in_parts(X.assign(y=y), 1)
    found = cluster.predict(model, frame, frame).compute().sort_index().p_yes
    none = frame[frame.price < -99]
    assert cluster.predict(model, none, none).compute().empty
    np.testing.assert_allclose(found, model.adapt(X, y).predict_proba(X)[:, 1], atol=1e-6)


def test_a_database_gives_its_labels_and_takes_none(tmp_path):
    X, y = people(4, 5)
    model = hs.LearnedPriorLogistic("person").fit(X, y)
    model.save(url := f"sqlite:///{tmp_path}/model.db")
    frame = in_parts(X.assign(y=y), 2)
    found = cluster.predict(hs.connect(url), frame, frame).compute().p_yes
    assert len(hs.connect(url).labels()) == len(X)
    np.testing.assert_allclose(found, model.adapt(X, y).predict_proba(X)[:, 1], atol=1e-6)


def test_bad_rows_fail_though_no_query_needs_them(route):
    X, y = people(4, 5)
    model, good = hs.LearnedPriorLogistic("person").fit(X, y), X.assign(y=y)
    for name, value in {"price": np.inf, "y": "maybe", "person": None}.items():
        bad = good.assign(**{name: good[name].mask(good.index == 17, value)})
        answers = cluster.predict(model, in_parts(bad, 4), in_parts(X[:5], 1))
        with pytest.raises(hs.InputError, match=f"{name!r} has .* at row 17"):
            answers.compute()
    X, y = spenders(likelihood="count")
    model = hs.PooledRegressor("person", likelihood="count").fit(X, y)
    with pytest.raises(hs.InputError, match="'y' has '-1' at row 0"):
        cluster.predict(model, in_parts(X.assign(y=-1), 1), in_parts(X, 1)).compute()


def test_nothing_is_read_early_and_a_stale_layout_is_refused():
    def read(at):
        readings.append(at)
        return parts[at]

    X, y = people(4, 5)
    model, rows, readings = hs.LearnedPriorLogistic("person").fit(X, y), X.assign(y=y), []
    parts = [rows[:10], rows[10:]]
    answers = cluster.predict(model, dd.from_map(read, [0, 1], meta=rows[:0]), in_parts(X, 2))
    assert answers[["person", "p_yes"]].npartitions == 2
    assert not readings
    assert answers.compute().index.equals(X.index)
    parts.reverse()
    with pytest.raises(hs.InputError, match="tasks changed between two readings"):
        answers.compute()


def test_a_frame_whose_rows_move_is_not_surveyed():
    X, y = people(4, 5)
    model, frame = hs.LearnedPriorLogistic("person").fit(X, y), in_parts(X.assign(y=y), 4)
    assert not shuffles(cluster.predict(model, dd.concat([frame, frame]), frame[frame.price > 0]))
    assert shuffles(cluster.predict(model, frame.repartition(npartitions=2), frame))


def test_a_step_that_two_need_is_not_fused():
    shared, own = dask.delayed(abs)(-1), [dask.delayed(abs)(-n) for n in (2, 3)]
    parts = fused(dask.delayed(sum)([shared, each]) for each in own)
    assert set(parts[0].dask) == {shared.key, *(part.key for part in parts)}
    assert dask.compute(*parts) == (3, 4)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_a_worker_gets_its_memory_settings_back(monkeypatch):
    class Libc(dict):
        mallopt = dict.__setitem__

        def malloc_trim(self, pad):
            self["trimmed"] = True

    libc = Libc()
    monkeypatch.setattr(memory.ctypes, "CDLL", lambda _: libc)
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    with memory.reusing_memory():
        assert not libc
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    with pytest.raises(KeyError), memory.reusing_memory():
        raise KeyError(libc[-1])
    assert libc == {-1: 65536, -3: 131072, "trimmed": True}
