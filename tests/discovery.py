"""Every estimator, found from the public interface so that a new one cannot miss the checks."""

import inspect

import pytest

import headstart as hs
from headstart.core.classifier import FewShotClassifier
from headstart.core.regressor import FewShotRegressor

BASELINE_MODELS = ("logistic", "naive-bayes", "knn")


def exported(base):
    kinds = (getattr(hs, name) for name in hs.__all__)
    return [kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, base)]


def estimators(task):
    found = []
    for kind in exported(FewShotClassifier):
        if "model" in kind(task).get_params():
            found += [kind(task, model=model, random_state=0) for model in BASELINE_MODELS]
        else:
            found.append(kind(task, random_state=0))
    return found


def regressors(task):
    return [kind(task, random_state=0) for kind in exported(FewShotRegressor)]


def title(estimator):
    return "-".join([type(estimator).__name__, *filter(None, [getattr(estimator, "model", "")])])


def is_knn(estimator):
    return "knn" in title(estimator).lower()


def run_check(check, estimator):
    """scikit-learn 1.6 runs its check of sparse weights even where the tags refuse sparse input."""
    if check.func.__name__ == "check_sample_weight_equivalence_on_sparse_data":
        with pytest.raises(hs.InputError, match="sparse matrix"):
            check(estimator)
    else:
        check(estimator)
