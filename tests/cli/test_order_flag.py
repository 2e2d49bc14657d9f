"""`fit --order` and `changes`."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import headstart as hs

FIT = "fit rows.csv --task shop --label sold --likelihood normal --effort linear -o model"


@pytest.fixture
def rows(run):
    """Shop s0 reverses its slope for its last 15 days."""
    rng = np.random.default_rng(0)
    shop, day = np.divmod(np.arange(320), 40)
    price, slope = rng.normal(size=320), np.where((shop == 0) & (day >= 25), 2, -2)
    days = pd.Timestamp("2025-03-01") + pd.to_timedelta(day, "D")
    rows = pd.DataFrame({"shop": [f"s{n}" for n in shop], "day": days, "price": price})
    rows = rows.assign(sold=slope * price + 0.3 * rng.normal(size=320))
    rows.to_csv("rows.csv", index=False)
    return rows


def read(output):
    return pd.read_csv(io.StringIO(output.out))


def test_changes_are_listed_and_rows_without_a_time_are_of_now(run, rows):
    run(*FIT.split(), "--order", "day")
    first, *others = run("changes", "model").out.splitlines()[2:]
    assert first.split()[0] == "s0"
    assert "2025-03-2" in first
    assert [len(line.split()) for line in others] == [3] * 7
    run("changes", "model", "s1", "s0", "-o", "changes.csv")
    assert_allclose(
        pd.read_csv("changes.csv").changed, hs.load("model").changes(["s0", "s1"]).changed
    )
    assert "'s9'" in run("changes", "model", "s9", status=2).err
    assert "--within" in run("changes", "model", "--within", "0", status=2).err

    pd.DataFrame({"price": [-1.5, 1.5]}).to_csv("now.csv", index=False)
    assert_allclose(
        read(run("predict", "model", "now.csv", "--for", "s0")).prediction, [-3, 3], atol=1
    )
    assert read(run("rank", "model", "now.csv", "--for", "s0")).price.tolist() == [1.5, -1.5]
    rows.drop(columns="day").to_csv("timeless.csv", index=False)
    assert "'day'" in run("adapt", "model", "timeless.csv", status=2).err


def test_a_cluster_fits_a_sample_and_predicts_for_now(rows):
    frames = pytest.importorskip("dask.dataframe")
    labelled = frames.from_pandas(rows, 2)
    now = frames.from_pandas(pd.DataFrame({"shop": "s0", "price": [-1.5, 1.5]}), 1)
    model = hs.TransferRegressor("shop", order="day", likelihood="normal", effort="linear")
    hs.cluster.fit(model.set_params(random_state=0), labelled, "sold", max_rows=250)
    found = hs.cluster.predict(model, labelled, now, "sold").compute()
    assert_allclose(found.sort_values("price").prediction, [-3, 3], atol=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--order dya", "'day'"),
        ("--order sold", "--order"),
        ("--order shop", "--order"),
        ("--order day --method pooled", "--method transfer only"),
    ],
)
def test_a_wrong_order_is_explained(run, rows, options, message):
    fit = FIT.replace("--effort linear", "")
    assert message in run(*fit.split(), *options.split(), status=2).err


def test_changes_need_an_order(run, rows):
    run(*FIT.split())
    assert "--order" in run("changes", "model", status=2).err
