"""The methods by their names on the command line and in model files. Imports none until asked."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from headstart.errors import require_choice

if TYPE_CHECKING:
    from headstart.core.classifier import FewShotClassifier

METHODS = {
    "transfer": "transfer:TransferClassifier",
    "learned-prior": "logistic:LearnedPriorLogistic",
    "naive-bayes": "naive_bayes:HierarchicalNaiveBayes",
    "knn": "knn:VirtualInstanceKNN",
    "target-only": "baselines:TargetOnly",
    "pooled": "baselines:Pooled",
}
DEFAULT_METHOD = "transfer"


def estimator_class(method: str) -> type["FewShotClassifier"]:
    require_choice("The method", method, METHODS)
    return resolve_name(f"headstart.methods.{METHODS[method]}")


def method_name(estimator: "FewShotClassifier") -> str:
    return estimator._method
