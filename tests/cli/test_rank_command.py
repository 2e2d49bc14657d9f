"""`headstart rank`."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import people, spenders
from simulated_columns import films

import headstart as hs

FIT = "fit", "rows.csv", "--task", "person", "--label", "y", "--effort", "linear", "-o", "model"


@pytest.fixture
def catalogue(run):
    rows = people(1, 30, seed=3)[0].drop(columns="person")
    (rows := rows.assign(offer=[f"{n:03}" for n in range(30)])).to_csv("all.csv", index=False)
    return rows


def fit(run, X, y, *options):
    offers = X.groupby("person").cumcount().map("{:03}".format)
    X.assign(y=y, offer=offers).to_csv("rows.csv", index=False)
    run(*FIT, "--key", "offer", *options)


def test_it_writes_the_rows_that_the_library_picks(run, catalogue):
    fit(run, *spenders())
    shown = run("rank", "model", "all.csv", "--for", "p1", "-n", 4)
    best, expected = (
        pd.read_csv(StringIO(shown.out), dtype={"offer": str}),
        hs.load("model").rank("p1", catalogue, 4),
    )
    assert not shown.err and best.columns.tolist() == expected.columns.tolist()
    assert best["offer"].tolist() == expected["offer"].tolist()
    assert_allclose(best["score"], expected["score"])
    explore = "rank", "model", "all.csv", "--for", "p1", "--explore", "--seed"
    assert run(*explore, 1).out == run(*explore, 1).out != run(*explore, 2).out
    assert "got the prior" in run("rank", "model", "all.csv", "--for", "nobody").err
    assert "predicts a number" in run(*explore, 1, "--positive", "yes", status=2).err


def test_a_catalogue_of_items_with_tags_and_text(run):
    X, y = films()
    X = X[["person", "movieId", "genres", "plot"]].assign(year=np.arange(len(X)) % 9.0)
    X.assign(y=y).to_csv("rows.csv", index=False)
    assert (
        "also category: 30 levels" in run(*FIT, "--key", "movieId", "--categorical", "movieId").err
    )
    (items := X.drop(columns="person").drop_duplicates("movieId")).to_csv("all.csv", index=False)
    command = "rank", "model", "all.csv", "--for", "p1", "-n", 30
    shown = run(*command)
    ranked = pd.read_csv(StringIO(shown.out)).movieId
    assert not shown.err and set(ranked) == set(items.movieId) - set(X.movieId[X.person == "p1"])
    assert ranked.tolist() == hs.load("model").rank("p1", items, 30).movieId.tolist()
    items.assign(genres="Horror|unheard of").to_csv("all.csv", index=False)
    for asking in (command, ("predict", "model", "all.csv", "--for", "p1")):
        assert "30 rows had an unknown tag in column 'genres'" in run(*asking).err
    items.assign(year=[1, np.inf] + [1] * 28).to_csv("all.csv", index=False)
    assert "at line 3" in run(*command, status=2).err
    run(*FIT, "--open-columns")
    items[["plot"]].to_csv("all.csv", index=False)
    for asking in (command, ("predict", "model", "all.csv", "--for", "p1")):
        assert "unknown tag" not in run(*asking).err


def test_three_classes_need_one_named(run, catalogue):
    fit(run, *people(classes=(1, 2, 3)))
    command = "rank", "model", "all.csv", "--for", "p1"
    assert "--positive" in run(*command, status=2).err
    assert len(run(*command, "--positive", 3).out.splitlines()) == 1 + 30 - 24
    assert "also an input" in run(*command, "-o", "all.csv", status=2).err
