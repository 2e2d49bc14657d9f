"""Categories that `fit` did not meet."""

import copy
import functools
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from recipes import HERE, shoppers
from scipy.special import expit
from simulated import people
from sklearn.base import clone
from sklearn.metrics import log_loss

import headstart as hs
from headstart.data.vocabulary import MOST_NEW_LEVELS

pytestmark = pytest.mark.filterwarnings("ignore::headstart.NewLevelWarning")
KINDS = [hs.TransferClassifier, hs.LearnedPriorLogistic, hs.TargetOnly]


@functools.cache
def _model(kind):
    return kind("person", random_state=0).fit(*people())


@pytest.fixture(params=KINDS)
def model(request):
    return copy.deepcopy(_model(request.param))


def separated(person="new", levels=("pink", "teal")):
    """Forty labels that follow the colour alone."""
    X = people(1, 40, seed=1)[0].assign(person=person, colour=np.resize(levels, 40))
    return X, pd.Series(np.resize(["yes", "no"], 40))


def gap(model, X, column="colour"):
    pink, teal = (model.predict_proba(X.assign(**{column: c}))[:, 1] for c in ("pink", "teal"))
    return (pink - teal).mean()


def test_labels_separate_two_new_levels_at_once(model, tmp_path):
    X, y = separated()
    assert gap(model, X) == 0
    assert gap(model.adapt(X, y), X) >= 0.4
    model.save(tmp_path / "model")
    assert_array_equal(hs.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


def test_levels_with_the_same_labels_stay_together(model):
    X, y = separated(levels=["pink"])
    model.adapt(X, y).adapt(X.assign(colour="teal"), y)
    assert gap(model, X) == pytest.approx(0, abs=0.01)


def test_other_tasks_are_unaffected(model):
    X, y = separated()
    others = pd.concat([people(2)[0], X.assign(person="p0"), X.assign(person="stranger")])
    before = model.predict_proba(others)
    after = model.adapt(X, y).predict_proba(pd.concat([others, X]))
    assert_allclose(after[: len(others)], before, atol=1e-9)


def test_order_and_batching_do_not_matter(model):
    parts = [separated("a"), separated("b", ["teal", "gold", "red", "grey", "plum"])]
    parts.append(people(1, 8, seed=3))
    X, y = (pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True))
    at_once = copy.deepcopy(model).adapt(X, y)
    for rows in np.array_split(np.random.default_rng(0).permutation(len(X)), 12):
        model.adapt(X.iloc[rows], y.iloc[rows])
    for question in {"predict_proba", "predict_interval"} & set(dir(model)):
        together = getattr(at_once, question)(X)
        for rows in X.groupby("person").indices.values():
            alone = getattr(model, question)(X.iloc[rows[::-3]])
            assert_allclose(alone, together[rows[::-3]], atol=1e-6)


def test_a_tasks_commonest_new_levels_get_the_weights(model):
    rare = [f"rare{number}" for number in range(MOST_NEW_LEVELS + 6)]
    X, y = separated()
    once = X.iloc[[0] * len(rare)].assign(colour=rare)
    model.adapt(X, y).adapt(once, ["yes"] * len(rare))
    unweighted = model.predict_proba(once[:1].assign(colour="never met"))[0, 1]
    assert (abs(model.predict_proba(once)[:, 1] - unweighted) < 1e-12).sum() == 6 + 2
    assert gap(model, X) > 0.2


def test_adapt_reports_each_new_level_once(fitted):
    X, y = separated()
    with pytest.warns(hs.NewLevelWarning, match="'pink'.*'teal' in 'colour'"):
        fitted.adapt(X, y)
    with warnings.catch_warnings(action="error"):
        fitted.adapt(X, y).adapt(*people(1))


def test_a_warning_that_is_raised_leaves_the_levels_new(fitted):
    for _ in range(2):
        with warnings.catch_warnings(action="error"), pytest.raises(hs.NewLevelWarning):
            fitted.adapt(*separated())
    assert "new" not in fitted.tasks_


def test_a_format_1_model_gives_new_levels_a_weight_after_refresh():
    model = hs.load(HERE / "format1/learned-prior-2.headstart")
    X = shoppers(1, 40, 2, 1, "new")[0].assign(item=["pink", "teal"] * 20)
    assert gap(copy.deepcopy(model).adapt(X, ["yes", "no"] * 20), X, "item") == 0
    assert gap(model.refresh().adapt(X, ["yes", "no"] * 20), X, "item") > 0.1


def with_pink(tasks, seed):
    """Every row has a new colour, which most people like."""
    X = people(tasks, 20, seed=seed, prefix=f"wave{seed}-")[0].assign(colour="pink")
    liked = np.random.default_rng(seed).random(len(X)) < expit(2 + (X.price - 50) / 10)
    return X, pd.Series(np.where(liked, "yes", "no"), name="buys")


@pytest.mark.parametrize("kind", [hs.TransferClassifier, hs.LearnedPriorLogistic, hs.Pooled])
def test_refresh_learns_a_new_level_as_a_new_fit_does(kind, tmp_path):
    model, adapted, (X, y) = copy.deepcopy(_model(kind)), with_pink(100, 1), with_pink(100, 2)
    model.adapt(*adapted).save(tmp_path / "model")
    everything = (pd.concat(both) for both in zip(people(), adapted, strict=True))
    anew = log_loss(y, clone(model).fit(*everything).predict_proba(X))
    assert log_loss(y, model.predict_proba(X)) > 1.1 * anew
    refreshed = model.refresh().predict_proba(X)
    assert log_loss(y, refreshed) == pytest.approx(anew, rel=0.01)
    assert_array_equal(hs.load(tmp_path / "model").refresh().predict_proba(X), refreshed)
    assert "colour" not in model.unseen(X)
    print("FIG", kind, anew, log_loss(y, refreshed))
