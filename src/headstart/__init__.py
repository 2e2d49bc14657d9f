"""Few-shot transfer learning on tables.

The names in `__all__` are the public interface. They load on first use, so that the command line
starts without importing scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from headstart.errors import (
    DataWarning,
    InputError,
    NewLevelWarning,
    StoreError,
    UnknownTaskWarning,
)

if TYPE_CHECKING:
    from headstart.evaluation.result import Evaluation
    from headstart.evaluation.scorer import FewShotScorer
    from headstart.evaluation.study import evaluate
    from headstart.methods.baselines import Pooled, TargetOnly
    from headstart.methods.knn import VirtualInstanceKNN
    from headstart.methods.loading import connect, load
    from headstart.methods.logistic import LearnedPriorLogistic
    from headstart.methods.naive_bayes import HierarchicalNaiveBayes
    from headstart.methods.transfer import TransferClassifier, TransferRegressor
    from headstart.methods.transfer.baselines import PooledRegressor, TargetOnlyRegressor
    from headstart.progress import show_progress
    from headstart.reading.tables import read_table
    from headstart.reading.wide import stack_labels
    from headstart.report.plots_expectation import plot_tasks
    from headstart.storage.locking import locked

__version__ = "0.1.0"

__all__ = [
    "DataWarning",
    "Evaluation",
    "FewShotScorer",
    "HierarchicalNaiveBayes",
    "InputError",
    "LearnedPriorLogistic",
    "NewLevelWarning",
    "Pooled",
    "PooledRegressor",
    "StoreError",
    "TargetOnly",
    "TargetOnlyRegressor",
    "TransferClassifier",
    "TransferRegressor",
    "UnknownTaskWarning",
    "VirtualInstanceKNN",
    "connect",
    "evaluate",
    "load",
    "locked",
    "plot_tasks",
    "read_table",
    "show_progress",
    "stack_labels",
]

_HOMES = {
    "Evaluation": "evaluation.result",
    "FewShotScorer": "evaluation.scorer",
    "HierarchicalNaiveBayes": "methods.naive_bayes",
    "LearnedPriorLogistic": "methods.logistic",
    "Pooled": "methods.baselines",
    "PooledRegressor": "methods.transfer.baselines",
    "TargetOnly": "methods.baselines",
    "TargetOnlyRegressor": "methods.transfer.baselines",
    "TransferClassifier": "methods.transfer",
    "TransferRegressor": "methods.transfer",
    "VirtualInstanceKNN": "methods.knn",
    "connect": "methods.loading",
    "evaluate": "evaluation.study",
    "load": "methods.loading",
    "locked": "storage.locking",
    "plot_tasks": "report.plots_expectation",
    "read_table": "reading.tables",
    "show_progress": "progress",
    "stack_labels": "reading.wide",
}
_SUBMODULES = ("cluster", "datasets", "evaluation", "meetings")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"headstart.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'headstart' has no attribute {name!r}")
    return getattr(import_module(f"headstart.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
