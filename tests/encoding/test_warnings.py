import numpy as np
import pytest
from simulated import people

import headstart as hs

pytestmark = pytest.mark.filterwarnings("error::headstart.errors.DataWarning")


def fit(X, y, **settings):
    hs.TargetOnly("person", **settings).fit(X, y)


@pytest.mark.parametrize("form", ["text", "number", "blank"])
def test_a_leak_is_named(form):
    X, y = people(10, 30)
    yes, noise = np.asarray(y == "yes"), np.random.default_rng(0).random(len(y))
    leaks = {
        "text": np.where(yes, "paid", "lost"),
        "number": yes + noise,
        "blank": np.where(yes, noise, np.nan),
    }
    with pytest.warns(hs.DataWarning, match="from 'outcome' alone"):
        fit(X.assign(outcome=leaks[form]), y)


def test_ids_and_tiny_tables_raise_no_alarm():
    X, y = people(10, 30)
    fit(X.assign(code=[f"r{row}" for row in range(len(X))]), y, column_types={"code": "category"})
    fit(X[::15].assign(copy=y[::15]), y[::15])


@pytest.mark.parametrize("kind", [int, str])
def test_a_continuous_label_is_noted_but_class_codes_are_not(kind):
    X, _ = people(10, 30)
    codes = np.random.default_rng(0).permutation(len(X)) % 30
    fit(X, codes.astype(kind))
    with pytest.warns(hs.DataWarning, match="looks continuous"):
        fit(X, (18 + 3 * codes).astype(kind))
