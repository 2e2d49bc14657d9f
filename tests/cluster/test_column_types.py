"""Values go through a cluster as they go through one machine."""

import datetime
from decimal import Decimal
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client
from simulated import people
from simulated_open import sources, table

import headstart as hs
from headstart.cluster import parquet

ROWS = 600
ECHOED = {
    "wide": pd.Categorical([f"level {n % 200}" for n in range(ROWS)]),
    "sizes": pd.Categorical([10, 20, 30] * (ROWS // 3)),
    "lists": [[n, 2**60 + 1] for n in range(ROWS)],
    "records": [{"n": n} for n in range(ROWS)],
    "binary": [bytes([255, n % 256]) for n in range(ROWS)],
    "flag": [True, False] * (ROWS // 2 - 1) + [None, True],
    "code": pd.array([2**60 + n for n in range(ROWS - 1)] + [None], "Int64"),
    "day": [datetime.date(2025, 1, 1 + n % 28) for n in range(ROWS)],
    "zoned": pd.date_range("2025-01-01", periods=ROWS, freq="h", tz="Asia/Tokyo"),
    "money": [Decimal(n) / 4 for n in range(ROWS)],
    "nothing": [None] * ROWS,
}


@pytest.fixture(scope="module")
def there():
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=1, **local) as client:
        yield "--scheduler", client.scheduler.address


def save(table, folder):
    """Two files, without pandas' notes on types, and with any blanks in the second."""
    Path(folder).mkdir()
    table = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
    for number, part in enumerate([table[:250], table[250:]]):
        pq.write_table(part, f"{folder}/{number}.parquet", row_group_size=100)


@pytest.mark.parametrize("labelled", [(), ("--labelled", "labels[1]")], ids=["prior", "adapted"])
def test_predict_echoes_every_type(there, route, run, labelled):
    X, y = people(3, ROWS // 3)
    X = X.assign(person=2**60 + 1 + X.index // 200, row=X.index, **ECHOED)
    used = X[["person", "price", "wide", "sizes", "flag"]]
    model = hs.LearnedPriorLogistic("person").fit(used, y)
    model.forget(model.tasks_).save("model")
    save(X, "d[2024]")
    save(X.assign(buys=y), "labels[1]")
    run("predict", "model", "d[2024]", *labelled, "-o", "out[*]", *there)
    parts = [pq.ParquetFile(path).read() for path in Path("out[*]").iterdir()]
    answers = pa.concat_tables(parts).sort_by("row")
    given = pa.Table.from_pandas(X)
    assert answers.select(list(X)).to_pydict() == given.to_pydict()
    assert pa.types.is_dictionary(answers["wide"].type)
    assert answers.to_pandas()["code"].tolist() == X["code"].tolist()
    expected = (model.adapt(used, y) if labelled else model).predict_proba(used)
    np.testing.assert_allclose(answers["p_yes"], expected[:, 1], atol=1e-6)


def test_large_task_ids_beside_a_blank_stay_apart(there, route, run):
    X, y = people(3, ROWS // 3, classes=(0, 1))
    X = X.assign(person=pd.array(2**60 + 1 + X.index // 200, "Int64"), row=X.index)
    labelled = X.assign(buys=y.astype(float))
    labelled.loc[ROWS - 1, ["person", "buys"]] = None
    save(labelled, "labels")
    save(X, "query")
    roles = "--task", "person", "--label", "buys", "--method", "learned-prior", "--ignore", "row"
    run("fit", "labels", *roles, "-o", "model", *there)
    run("predict", "model", "query", "--labelled", "labels", "-o", "out", *there)
    answers = pd.read_parquet("out").sort_values("row")
    assert answers["person"].tolist() == X["person"].tolist()
    model = hs.LearnedPriorLogistic("person", column_types={"row": "ignore"}, random_state=0)
    expected = model.fit(X[:-1], y[:-1]).predict_proba(X)
    np.testing.assert_allclose(answers[["p_0", "p_1"]], expected, atol=1e-6)


def test_the_library_keeps_objects_and_categories(there, route, tmp_path):
    X, y = people(3, ROWS // 3)
    model, X = hs.LearnedPriorLogistic("person").fit(X, y), X.assign(**ECHOED)
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(X.assign(y=y), npartitions=3)
    answers = hs.cluster.predict(model, frame, frame)
    pd.testing.assert_frame_equal(answers.compute().sort_index()[list(ECHOED)], X[list(ECHOED)])
    answers[["wide", "sizes"]].to_parquet(tmp_path / "out")
    written = pd.read_parquet(tmp_path / "out").sort_index()
    assert written.to_dict("list") == X[["wide", "sizes"]].to_dict("list")


def test_a_large_file_is_split_and_keeps_its_named_index(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_PARTITION_BYTES", 1)
    table = pd.DataFrame({"size": pd.Categorical([1, 2] * 5)}, pd.RangeIndex(5, 25, 2, name="id"))
    table.to_parquet(tmp_path / "rows.parquet", row_group_size=4)
    frame, _ = parquet.read_parquet([tmp_path / "rows.parquet"])
    assert frame.npartitions == 3
    assert frame.compute().to_dict("list") == table.reset_index().to_dict("list")
    assert frame["id"].compute().tolist() == table.index.tolist()


def test_files_that_differ(tmp_path):
    def read(*columns):
        paths = [tmp_path / f"{number}.parquet" for number in range(len(columns))]
        for path, each in zip(paths, columns, strict=True):
            pd.DataFrame(each).to_parquet(path)
        return parquet.read_parquet(paths)[0].compute()["a"].tolist()

    assert read({"a": [1]}, {"a": [1.5]}) == [1, 1.5]
    assert read({"a": pd.Categorical(["x"])}, {"a": ["y"]}) == ["x", "y"]
    with pytest.raises(hs.InputError, match="do not match"):
        read({"a": [1]}, {"a": ["x"]})
    with pytest.raises(hs.InputError, match="has the column 'b'"):
        read({"a": [1]}, {"a": [1], "b": [2]})


def test_open_columns_may_differ_between_files(there, route, run):
    kind = hs.TransferClassifier
    known, labels = sources(kind)
    X, y = table(kind, 2, 32, slope=3)
    X, y = X.assign(row=X.index), y.to_numpy()
    first = X[:32].drop(columns="b").assign(ward=pd.Categorical(["x", "y"] * 16))
    second = X[32:].rename(columns={"extra": "dose"}).astype({"dose": int})
    folders = {
        "sources": [known.assign(y=labels)[:300], known.assign(y=labels)[300:].drop(columns="b")],
        "labelled": [first.assign(y=y[:32]), second.assign(y=y[32:])],
        "query": [first, second],
    }
    for folder, parts in folders.items():
        Path(folder).mkdir()
        for number, part in enumerate(parts):
            part.to_parquet(f"{folder}/{number}.parquet", index=False)
    roles = "--task", "task", "--label", "y", "--effort", "linear", "--ignore", "row"
    run("fit", "sources", *roles, "--open-columns", "-o", "model", *there)
    run("predict", "model", "query", "--labelled", "labelled", "-o", "out", *there)
    answers, model = pd.read_parquet("out").sort_values("row"), hs.load("model")
    model.adapt(first, y[:32]).adapt(second, y[32:])
    expected = np.vstack([model.predict_proba(first), model.predict_proba(second)])
    np.testing.assert_allclose(answers[["p_0", "p_1"]], expected, atol=1e-6)
