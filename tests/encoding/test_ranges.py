"""A column in other units, or wholly blank, is named. Ordinary rows raise no alarm."""

import warnings

import numpy as np
import pandas as pd
import pytest

import headstart as hs

pytestmark = pytest.mark.filterwarnings("error::headstart.DataWarning")


def table(rng, tasks=12, rows=30):
    owners, count = np.repeat(np.arange(tasks), rows), tasks * rows
    columns = {
        "task": owners,
        "height": rng.normal(1.7, 0.1, count),
        "change": rng.normal(size=count),
        "price": rng.lognormal(0, 0.5, count),
        "wild": rng.standard_t(3, count),
        "visits": rng.poisson(0.3, count),
        "size": rng.lognormal(size=tasks)[owners],
        "gappy": np.where(rng.random(count) < 0.5, np.nan, rng.normal(size=count)),
        "optional": np.where(owners % 4 == 0, np.nan, rng.normal(size=count)),
        "colour": rng.choice(["red", "blue"], count),
    }
    return pd.DataFrame(columns)


def fit(rng):
    return hs.TargetOnly("task").fit(X := table(rng), rng.integers(2, size=len(X))), X


@pytest.mark.parametrize(
    ("name", "factor"), [("height", 100), ("height", 0.01), ("change", 100), ("price", 0.01)]
)
def test_other_units(name, factor, tmp_path):
    model, X = fit(np.random.default_rng(0))
    model.save(tmp_path / "model")
    model, other = hs.load(tmp_path / "model"), X.assign(**{name: X[name] * factor})
    for call in (model.predict, lambda X: model.adapt(X, [1] * len(X))):
        with pytest.warns(hs.DataWarning, match=f"of '{name}' lie far outside"):
            call(other)
    assert model.unseen(other).to_dict() == {name: pytest.approx(len(X), rel=0.2)}


def test_many_rows_in_other_units_are_all_counted():
    model, X = fit(rng := np.random.default_rng(0))
    X = table(rng, rows=1000).assign(size=X["size"].median())
    assert model.unseen(X).empty
    assert model.unseen(X.assign(height=100 * X.height)).to_dict() == {"height": 12_000}


def test_one_change_near_zero_is_ordinary():
    model, X = fit(np.random.default_rng(0))
    assert model.unseen(X[:1].assign(change=1e-6)).empty


def test_the_command_line_names_the_column_once(run):
    model, X = fit(np.random.default_rng(0))
    model.save("model")
    X.assign(height=X.height * 100, colour=None).to_csv("rows.csv", index=False)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        notes = run("predict", "model", "rows.csv").err
    assert notes.count("'height'") == notes.count("'colour'") == 1


def test_one_row_in_other_units():
    model, X = fit(np.random.default_rng(0))
    assert model.unseen(X[:1].assign(height=170)).to_dict() == {"height": 1}


@pytest.mark.parametrize("name", ["height", "colour", "gappy", "optional"])
def test_a_wholly_blank_column(name):
    model, X = fit(np.random.default_rng(0))
    with pytest.warns(hs.DataWarning, match=f"Every value of '{name}' is blank"):
        model.predict(blank := X.assign(**{name: None}))
    assert model.unseen(blank).to_dict() == {name: len(X)}
    assert model.unseen(blank[:1]).empty


def test_new_tasks_and_single_rows_raise_next_to_no_alarms():
    alarms = queries = 0
    for rng in np.random.default_rng(0).spawn(10):
        model, new = fit(rng)[0], table(rng)
        for _, rows in new.groupby("task"):
            for count in (1, 3, 30):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    model.predict(rows[:count])
                alarms, queries = alarms + bool(caught), queries + 1
    assert alarms <= 0.02 * queries
