"""`evaluate(order=...)` lets no fit see the future."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

import headstart as hs
from headstart.evaluation.findings.gains import Gains

QUICK = {"task": "shop", "order": "day", "methods": "learned-prior", "shots": [4], "folds": 2}


def shops(tasks=6, days=20, stagger=0, shock=0.0, slope=1.0, seed=0):
    """Two rows a day. Each shop opens `stagger` days after the last, and all share the shocks."""
    rng, shop = np.random.default_rng(seed), np.arange(tasks).repeat(2 * days)
    day = np.tile(np.arange(days).repeat(2), tasks) + stagger * shop
    price = rng.normal(size=len(shop))
    score = slope * price + shock * rng.normal(size=day.max() + 1)[day]
    X = pd.DataFrame({"shop": shop, "day": day, "price": price})
    return X, pd.Series(rng.random(len(X)) < expit(score), name="sold")


def test_no_fit_sees_a_row_as_late_as_those_it_is_scored_on():
    X, y = shops(stagger=3)
    weights, margins = pd.Series(1.0 + X.index % 3), {"ours": [], "theirs": []}

    class Ours(hs.TransferClassifier):
        def fit(self, rows, y, sample_weight):
            assert (self.order, self.column_types["price"]) == ("day", "number")
            assert sample_weight.equals(weights[rows.index])
            self.sources, self.latest = X.loc[rows.index], {}
            return super().fit(rows, y, sample_weight)

        def adapt(self, rows, y, sample_weight):
            assert sample_weight.equals(weights[rows.index])
            self.latest = X.day[rows.index].groupby(rows.shop).max()
            return super().adapt(rows, y, sample_weight)

        def predict_proba(self, rows):
            if (rows.shop < 0).all():  # the model of the whole table is described, never scored
                first = X.day[rows.index].groupby(rows.shop).min()
                assert not set(self.sources.shop) & set(X.shop[rows.index])
                margins["ours"] += [first.min() - self.sources.day.max(), *(first - self.latest)]
            return super().predict_proba(rows)

    class Theirs(Pipeline):
        def fit(self, rows, y, **settings):
            assert_allclose(settings["last__sample_weight"], weights[rows.index])
            self.latest = rows.day.max()
            return super().fit(rows, y, **settings)

        def predict_proba(self, rows):
            margins["theirs"].append(rows.day.min() - self.latest)
            return super().predict_proba(rows)

    columns = make_column_transformer(("passthrough", ["price"]))
    methods = {
        "ours": Ours(None, effort="linear"),
        "theirs": Theirs([("columns", columns), ("last", LogisticRegression())]),
    }
    result = hs.evaluate(X, y, sample_weight=weights, **QUICK | {"methods": methods})
    assert len(margins["ours"]) == 2 + result.facts["scored_tasks"]
    assert min(margins["ours"]) == min(margins["theirs"]) == 1


def test_what_happens_after_the_test_changes_no_score():
    X, y = (each[::2] for each in shops(days=40))  # no ties, which chance would break
    methods = [hs.TransferClassifier(None, effort="linear"), LogisticRegression()]
    settings, late = QUICK | {"methods": methods, "test_rows": 8}, X.day >= 30
    changed = hs.evaluate(X.assign(price=X.price.mask(late, 50 * X.price)), y ^ late, **settings)
    pd.testing.assert_frame_equal(hs.evaluate(X, y, **settings).by_task, changed.by_task)


def test_a_method_that_knows_no_time_does_not_extrapolate():
    X, y = shops()
    settings = QUICK | {"methods": ["learned-prior", make_pipeline(LogisticRegression())]}
    much_later = X.assign(day=X.day.mask(X.day >= 10, X.day + 1000))
    near, far = (hs.evaluate(each, y, **settings).by_task for each in (X, much_later))
    assert_allclose(near.log_loss, far.log_loss, rtol=1e-5)


def test_an_ordered_category_is_handed_over_as_its_places():
    X, y = shops()
    names = [f"day {20 - day}" for day in range(20)]  # their own order is not the alphabet's
    named = X.assign(day=pd.Categorical.from_codes(X.day, names, ordered=True))
    settings = QUICK | {"methods": hs.TransferClassifier(None, effort="linear")}
    by_name, by_number = (hs.evaluate(each, y, **settings).by_task for each in (named, X))
    assert_allclose(by_name.log_loss, by_number.log_loss, rtol=1e-5)


def test_an_outcome_may_first_occur_in_the_test():
    X, _ = shops()
    settings = QUICK | {"methods": LogisticRegression()}
    losses = hs.evaluate(X, X.day == 18, **settings).summary.set_index("method").log_loss
    assert losses["LogisticRegression"] == pytest.approx(losses["majority"], 0.1)


def test_shared_shocks_are_no_gain():
    """A forecast may be lucky, but one blind to the test cannot suit it and its opposite too."""
    X, y = shops(tasks=16, days=24, shock=2, slope=0)
    opposite = y ^ (X.day >= 12)
    X["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(X.day, "D")
    result, other = (
        hs.evaluate(X, each, **QUICK | {"methods": "transfer"}) for each in (y, opposite)
    )
    assert result.conclusion == other.conclusion == "no-gain"
    assert ((result.summary.log_loss + other.summary.log_loss) / 2 >= np.log(2)).all()
    assert (result.facts["order"], result.facts["periods"]) == ("day", 8)


def test_a_gain_that_all_tasks_owe_to_the_same_days_is_not_significant():
    rng, runs = np.random.default_rng(0), 60
    task, day = np.divmod(np.arange(20 * 16), 16)
    rows = pd.DataFrame({"task": task, "row": np.arange(len(task)), "weight": 1.0, "shots": 4})
    alarms = {"by period": 0, "by task": 0}
    for _ in range(runs):
        noisy = rng.normal(size=16)[day] + rng.normal(size=len(task))
        both = pd.concat([rows.assign(method="a", loss=noisy), rows.assign(method="b", loss=0.0)])
        by_task = both.groupby(["task", "method", "shots"], as_index=False).loss.mean()
        for name, times in {"by period": day, "by task": None}.items():
            alarms[name] += Gains(by_task, "loss", both, times).gain("a", "b").p_value < 0.05
    assert alarms["by period"] <= stats.binom.ppf(0.999, runs, 0.05) < alarms["by task"]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda day: day.mask(day == 3), {}, "every row needs a place in the order"),
        (lambda day: 0 * day, {}, "share one value of 'day'"),
        (lambda day: day, {"design": "nested"}, "cannot follow an order"),
        (lambda day: day, {"order": "week"}, "week"),
        (lambda day: day, {"order": "shop"}, "shop"),
    ],
)
def test_bad_orders(change, settings, message):
    X, y = shops()
    with pytest.raises(hs.InputError, match=message):
        hs.evaluate(X.assign(day=change(X.day)), y, **QUICK | settings)


def test_the_command_takes_an_order_and_weights(run):
    X, y = shops()
    X.assign(sold=y, visits=1 + X.index % 2).to_csv("shops.csv", index=False)
    roles = "--task", "shop", "--label", "sold", "--order", "day", "--weight", "visits"
    quick = "--method", "learned-prior", "--shots", 4, "--folds", 2
    printed = run("evaluate", "shops.csv", *roles, *quick).out
    expected = hs.evaluate(X, y, sample_weight=1 + X.index % 2, **QUICK)
    assert all(f"{loss:.3f}" in printed for loss in expected.summary.log_loss)
