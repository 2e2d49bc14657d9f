"""The methods by their names on the command line and in model files."""

from typing import TYPE_CHECKING

import headstart
from headstart.errors import require_choice

if TYPE_CHECKING:
    from headstart.core.estimator import FewShotClassifier

METHODS = {
    "transfer": "TransferClassifier",
    "learned-prior": "LearnedPriorLogistic",
    "naive-bayes": "HierarchicalNaiveBayes",
    "knn": "VirtualInstanceKNN",
    "target-only": "TargetOnly",
    "pooled": "Pooled",
}
DEFAULT_METHOD = "transfer"


def estimator_class(method: str) -> type["FewShotClassifier"]:
    require_choice("The method", method, METHODS)
    return getattr(headstart, METHODS[method])


def method_name(estimator: object) -> str:
    names = {title: method for method, title in METHODS.items()}
    return next(names[kind.__name__] for kind in type(estimator).__mro__ if kind.__name__ in names)
