"""A cluster gives one machine's answers."""

import copy
import gc
import os
import signal
import sys
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from discovery import regressors, title
from distributed import Client, LocalCluster
from simulated import people, spenders, split
from sklearn.base import clone
from sklearn.metrics import log_loss

import headstart as hs
from headstart import cluster
from headstart.cluster.counting import Plan, count_tasks
from headstart.cluster.sampling import draw_sample

LOGISTIC = hs.LearnedPriorLogistic("person", random_state=0)
TRANSFER = hs.TransferClassifier("person", effort="medium", random_state=0)
both_methods = pytest.mark.parametrize("model", [LOGISTIC, TRANSFER], ids=["logistic", "transfer"])
PROBABILITIES = ["p_no", "p_yes"]


@pytest.fixture(scope="module")
def client():
    """A real scheduler and two worker processes, on loopback."""
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def scattered(X, y=None, partitions=5):
    rows = (X if y is None else X.assign(y=y)).sample(frac=1, random_state=0)
    return dd.from_pandas(rows, npartitions=partitions, sort=False)


def newcomers(tasks=40):
    return split(*people(tasks, 12, seed=1, prefix="n"), shots=6)


def assert_same(answers, model, X, y, query):
    expected = copy.deepcopy(model).adapt(X, y).predict_proba(query)
    np.testing.assert_allclose(answers.sort_index()[PROBABILITIES], expected, atol=1e-6, rtol=0)


@both_methods
def test_fit_and_predict_equal_one_machine(client, model):
    X, y, query, _ = newcomers()
    fitted = cluster.fit(clone(model), scattered(*people()))
    answers = cluster.predict(fitted, scattered(X, y, 7), scattered(query, partitions=3)).compute()
    assert not len(fitted.tasks_)
    assert list(answers) == [*query, "prediction", *PROBABILITIES]
    assert_same(answers, clone(model).fit(*people()), X, y, query)


def test_ids_of_different_types_keys_and_empty_partitions(client, route):
    X, y = people()
    model = clone(LOGISTIC).set_params(key="row").fit(X.assign(row=X.index), y)
    X, y, query, _ = newcomers(3)
    X = X.assign(person=X.person.str[1:].astype(float), row=X.index % 2)
    query = query.assign(person=query.person.str[1:])
    labelled = dd.from_pandas(X.assign(y=y), npartitions=9)
    answers = cluster.predict(model, labelled, scattered(query, partitions=1)).compute()
    assert_same(answers, model, X, y, query)
    for nothing in (None, labelled[labelled.price < -99]):
        answers = cluster.predict(model, nothing, scattered(query)).compute()
        assert_same(answers, model, X[:0], y[:0], query)


@both_methods
def test_a_sampled_fit_is_within_one_percent(client, model):
    sources = people(2000, 16)
    X, y, query, truth = newcomers(1000)
    sampled = cluster.fit(clone(model), scattered(*sources), max_rows=12_000)
    losses = [
        log_loss(truth, fitted.adapt(X, y).predict_proba(query))
        for fitted in (sampled, clone(model).fit(*sources))
    ]
    assert losses[0] < 1.01 * losses[1]


def test_the_sample_holds_whole_tasks_and_thins_large_ones(client):
    def sample(table, partitions):
        parts, plan = scattered(*table, partitions).to_delayed(), Plan("person", None, "y", 600, 0)
        return draw_sample(parts, count_tasks(parts, plan), plan).person.value_counts().sort_index()

    sizes = sample(people(300, 10), 11)
    assert sizes.tolist() == [10] * 60
    assert sizes.equals(sample(people(300, 10), 1))
    assert sample(people(3, 2000), 4).between(150, 250).tolist() == [True] * 3


def test_classes_come_from_the_whole_frame(client):
    X, y = people(200, 5)
    y[0] = "rare"
    model = cluster.fit(clone(LOGISTIC), scattered(X, y), max_rows=100)
    assert model.classes_.tolist() == ["no", "rare", "yes"]
    assert model.classes is None


def test_weights_count_as_on_one_machine(client, run, route):
    def weighted(X):
        return X.assign(n=X.index % 4 / 2)

    (sources, labels), (X, y, query, _) = people(), newcomers(6)
    labels[0] = y[0] = "weightless"
    scattered(weighted(sources), labels).to_parquet("sources", write_index=False)
    scattered(weighted(X).rename(columns={"n": "m"}), y).to_parquet("labels", write_index=False)
    scattered(query.assign(row=query.index)).to_parquet("query")
    there = "--scheduler", client.scheduler.address
    roles = "--task", "person", "--label", "y", "--method", "learned-prior"
    run("fit", "sources", *roles, "--weight", "n", "-o", "model", *there)
    run("predict", "model", "query", "--labelled", "labels", "--weight", "m", "-o", "out", *there)
    fitted = hs.load("model")
    by_default = cluster.predict(fitted, scattered(weighted(X), y), scattered(query)).compute()
    model = clone(LOGISTIC).fit(sources, labels, weighted(sources).n).adapt(X, y, weighted(X).n)
    for answers in (pd.read_parquet("out").set_index("row"), by_default):
        assert_same(answers, model, X[:0], y[:0], query)
    with pytest.warns(hs.DataWarning, match="no column 'n', so each counts once"):
        cluster.predict(fitted, scattered(X, y), scattered(query))
    with pytest.raises(hs.InputError, match="cannot be the weight"):
        cluster.fit(fitted, scattered(X, y), weight="y")


def test_bad_columns_fail_before_any_work():
    X, y = people()
    model, frame = clone(LOGISTIC).fit(X, y), scattered(X, y)
    with pytest.raises(hs.InputError, match="must be a Dask frame"):
        cluster.fit(model, X)
    with pytest.raises(hs.InputError, match="labelled table has no label column"):
        cluster.predict(model, frame, frame, label="buys")
    with pytest.raises(hs.InputError, match="query table has no feature column 'price'"):
        cluster.predict(model, frame, frame.drop(columns="price"))
    with pytest.raises(hs.InputError, match="prefix"):
        cluster.predict(model, None, frame.assign(p_no=0))
    assert "new_p_no" in cluster.predict(model, None, frame.assign(p_no=0), prefix="new_").columns


def test_commands(client, run, tmp_path):
    X, y, query, _ = newcomers()
    scattered(*people()).to_parquet(tmp_path / "sources", write_index=False)
    scattered(X, y).to_parquet(tmp_path / "labels", write_index=False)
    scattered(query.assign(row=query.index)).to_parquet(tmp_path / "query")
    there = "--scheduler", client.scheduler.address
    roles = "--task", "person", "--label", "y", "--method", "learned-prior"
    run("fit", "sources", *roles, "-o", "model", *there)
    predict = "predict", "model", "query", "--labelled", "labels"
    run(*predict, "-o", "out", *there)
    model = clone(LOGISTIC).fit(*people())
    assert_same(pd.read_parquet("out").set_index("row"), model, X, y, query)
    for output in ("out", "query", "labels/inside", "model"):
        assert "The output" in run(*predict, "-o", output, *there, status=2).err
    assert "need --scheduler" in run(*predict, status=2).err
    run(*predict, "-o", "local", "--scheduler", "local", "--jobs", 1)
    assert_same(pd.read_parquet("local").set_index("row"), model, X, y, query)


def assert_same_numbers(answers, model, query):
    expected = np.c_[model.predict(query), model.predict_quantiles(query, [0.05, 0.95, 0.5])]
    found = answers.sort_index()[["prediction", "low_90", "high_90", "q_0.5"]]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("model", regressors("person"), ids=title)
def test_regressors_equal_one_machine(client, model):
    sources = spenders(likelihood="count")
    X, y, query, _ = split(*spenders(10, 8, "count", 1, "n"), shots=4)
    fitted = cluster.fit(clone(model), scattered(*sources))
    answers = cluster.predict(fitted, scattered(X, y), scattered(query), quantiles=[0.5]).compute()
    assert_same_numbers(answers, clone(model).fit(*sources).adapt(X, y), query)


def test_numbers_outside_the_sample_count(client):
    def fit(first, likelihood="auto"):
        frame = scattered(X, y.astype(float).mask(y.index == 0, first))
        model = hs.PooledRegressor("person", likelihood=likelihood, random_state=0)
        return cluster.fit(model, frame, max_rows=200)

    X, y = spenders(400, 5, "count")
    assert fit(-1).likelihood_ == fit(0).likelihood_
    for first, likelihood in ((-1, "count"), (np.inf, "auto")):
        with pytest.raises(hs.InputError, match=r"'y' has .* at row 0"):
            fit(first, likelihood)


def test_commands_with_a_numeric_label(client, run):
    X, y, query, _ = split(*spenders(10, 8, seed=1, prefix="n"), shots=4)
    scattered(*spenders()).to_parquet("sources", write_index=False)
    scattered(X, y).to_parquet("labels", write_index=False)
    scattered(query.assign(row=query.index)).to_parquet("query")
    there = "--scheduler", client.scheduler.address
    roles = "--task", "person", "--label", "y", "--method", "pooled"
    assert "Likelihood: normal" in run("fit", "sources", *roles, "-o", "model", *there).err
    predict = "predict", "model", "query", "--labelled", "labels", "--quantiles", 0.5
    run(*predict, "-o", "out", *there)
    model = hs.PooledRegressor("person", random_state=0).fit(*spenders()).adapt(X, y)
    assert_same_numbers(pd.read_parquet("out").set_index("row"), model, query)


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "headstart.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "cluster extra" in run("predict", "m", "q", "--scheduler", "local", status=2).err


def test_persisted_frames_may_be_let_go(client, route):
    X, y, query, _ = newcomers()
    model = clone(LOGISTIC).fit(*people())
    lazy = cluster.predict(model, scattered(X, y).persist(), scattered(query).persist())
    alone = cluster.predict(model, None, scattered(query, partitions=2).persist())
    gc.collect()
    assert_same(alone.compute(), model, X[:0], y[:0], query)
    assert_same(lazy.compute(), model, X, y, query)


def test_a_worker_is_killed_in_mid_run(client, route, tmp_path):
    def held(rows):
        """Keeps the run going until the kill has happened."""
        (tmp_path / f"{os.getpid()}.pid").touch()
        while not (tmp_path / "killed").exists():
            time.sleep(0.01)
        return rows

    client.wait_for_workers(2)
    X, y, query, _ = newcomers()
    model = clone(LOGISTIC).fit(*people())
    lazy = cluster.predict(model, scattered(X, y), scattered(query))
    running = client.compute(lazy.map_partitions(held, meta=lazy._meta))
    while not (busy := list(tmp_path.glob("*.pid"))):
        assert not running.done()
        time.sleep(0.01)
    os.kill(int(busy[0].stem), signal.SIGKILL)
    (tmp_path / "killed").touch()
    assert_same(running.result(timeout=60), model, X, y, query)
