import pickle

import numpy as np
import pytest
from discovery import estimators, run_check
from numpy.testing import assert_allclose, assert_array_equal
from simulated import people, split
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import headstart as hs

# Older scikit-learn gives pytest a generator, which pytest deprecates.
NAMES, CHECKS = (MARK := parametrize_with_checks(estimators(None))).args


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@pytest.mark.parametrize(NAMES, list(CHECKS), **MARK.kwargs)
def test_scikit_learn_checks(estimator, check):
    run_check(check, estimator)


def test_pickle_keeps_adapted_tasks(fitted):
    X, y = people(2, seed=1, prefix="new")
    copy = pickle.loads(pickle.dumps(fitted.adapt(X, y)))
    assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))


def test_clone_is_unfitted(fitted):
    assert not hasattr(clone(fitted), "classes_")
    assert clone(fitted).get_params() == fitted.get_params()


def test_adapt_through_a_pipeline(estimator):
    def log_distance(X):
        return X.assign(distance=np.log1p(X.distance))

    X, y = people()
    X_new, y_new, X_query, _ = split(*people(2, seed=1, prefix="new"), 6)
    direct = clone(estimator).fit(log_distance(X), y).adapt(log_distance(X_new), y_new)
    pipeline = make_pipeline(FunctionTransformer(log_distance), estimator).fit(X, y)
    pipeline[-1].adapt(pipeline[:-1].transform(X_new), y_new)
    assert_allclose(pipeline.predict_proba(X_query), direct.predict_proba(log_distance(X_query)))


def test_cross_validation_by_task(estimator):
    """Where tasks are alike, the sources alone beat a coin. Target-only cannot use them."""
    X, y = people(8, 100, spread=0)
    folds = list(GroupKFold(2).split(X, y, X.person))
    scores = cross_val_score(estimator, X, y, cv=folds, scoring="neg_log_loss")
    for score, (train, test) in zip(scores, folds, strict=True):
        proba = clone(estimator).fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
        assert score == pytest.approx(-log_loss(y[test], proba))
    if isinstance(estimator, hs.TargetOnly):
        assert_allclose(scores, -np.log(2))
    else:
        assert scores.mean() > 0.1 - np.log(2)


@pytest.mark.parametrize("classes", [("no", "yes"), (1, 2)])
def test_declared_classes_under_cross_val_predict(classes):
    def predicted(declared):
        model = hs.LearnedPriorLogistic("person", classes=declared, random_state=0)
        return cross_val_predict(model, *people(4, classes=classes), cv=2, method="predict_proba")

    with pytest.raises(hs.InputError, match=r"leave classes out, or give classes=\[0, 1\]"):
        predicted(classes)
    assert_array_equal(predicted([0, 1]), predicted(None))
