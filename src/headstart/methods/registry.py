"""The methods by their names on the command line and in model files. Imports none until asked."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from headstart.errors import require_choice

if TYPE_CHECKING:
    from headstart.core.classifier import FewShotClassifier
    from headstart.core.estimator import FewShotEstimator
    from headstart.core.regressor import FewShotRegressor

METHODS = {
    "transfer": "transfer:TransferClassifier",
    "learned-prior": "logistic:LearnedPriorLogistic",
    "naive-bayes": "naive_bayes:HierarchicalNaiveBayes",
    "knn": "knn:VirtualInstanceKNN",
    "target-only": "baselines:TargetOnly",
    "pooled": "baselines:Pooled",
}
REGRESSORS = {
    "transfer": "transfer:TransferRegressor",
    "target-only": "transfer.baselines:TargetOnlyRegressor",
    "pooled": "transfer.baselines:PooledRegressor",
}
SAVED_METHODS = METHODS | {f"{name}-regressor": home for name, home in REGRESSORS.items()}
DEFAULT_METHOD = "transfer"


def estimator_class(method: str) -> type["FewShotClassifier"]:
    require_choice("method", method, METHODS, "The method")
    return resolve_name(f"headstart.methods.{METHODS[method]}")


def regressor_class(method: str) -> type["FewShotRegressor"]:
    require_choice("method", method, REGRESSORS, "The method for numbers")
    return resolve_name(f"headstart.methods.{REGRESSORS[method]}")


def saved_class(method: str) -> type["FewShotEstimator"]:
    return resolve_name(f"headstart.methods.{SAVED_METHODS[method]}")


def method_name(estimator: "FewShotEstimator") -> str:
    return estimator._method.removesuffix("-regressor")
