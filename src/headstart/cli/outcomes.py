"""What `fit` builds and says, for a label that is classes and for one that is a number."""

from abc import ABC, abstractmethod
from argparse import Namespace
from typing import Any

import pandas as pd

from headstart.cli.inputs import overrides, stated_outcome, wants_number
from headstart.core.regressor import describe_likelihood
from headstart.encoding.cells.texts import spell
from headstart.encoding.cells.values import matches
from headstart.errors import InputError, listing
from headstart.methods.registry import REGRESSORS, estimator_class, regressor_class
from headstart.outcomes.outcome import ROLES, is_ordered

_SHOWN_CLASSES = 12
_TRANSFER_SETTINGS = "effort", "text_encoder", "open_columns", "order", "groups", *ROLES


class Fitting(ABC):
    def __init__(self, args: Namespace, task: str) -> None:
        self.args = args
        self.model = self._estimator(
            task=task, key=args.key, random_state=args.seed, n_jobs=args.jobs, **overrides(args)
        )
        for name in _TRANSFER_SETTINGS:
            if (value := getattr(args, name)) not in (None, False):
                if name not in self.model.get_params():
                    flag = name.replace("_", "-")
                    raise InputError(f"--{flag} is a setting of --method transfer only.")
                self.model.set_params(**{name: value})

    @abstractmethod
    def _estimator(self, **settings: Any) -> Any: ...

    @abstractmethod
    def summary(self, labels: pd.Series | None) -> str:
        """What the fitted model took the labels as. A cluster does not have them at hand."""


class ClassFitting(Fitting):
    def _estimator(self, **settings: Any) -> Any:
        return estimator_class(self.args.method)(**settings)

    def summary(self, labels: pd.Series | None) -> str:
        classes = self.model.classes_
        if labels is None:
            shown = listing(classes, _SHOWN_CLASSES)
        else:
            counts = labels.value_counts(sort=not is_ordered(labels))
            each = [f"{str(label)!r} ({count:,})" for label, count in counts.items()]
            shown = ", ".join(each[:_SHOWN_CLASSES] + ["..."] * (len(each) > _SHOWN_CLASSES))
        numeric = len(classes) > 2 and matches(spell(classes), r"^\PL*\pN").all()
        if numeric and self.args.outcome is None:
            shown += "\nTo predict the label as a number, use --outcome number."
        return f"{len(classes)} classes: {shown}"


class NumberFitting(Fitting):
    def _estimator(self, **settings: Any) -> Any:
        return regressor_class(self.args.method)(
            likelihood=self.args.likelihood or "auto", **settings
        )

    def summary(self, labels: pd.Series | None) -> str:
        return (
            f"The label is a number, so the model is a regressor. Likelihood: "
            f"{self.model.likelihood_}, for {describe_likelihood(self.model)}."
        ) + "\nTo change either, see --outcome and --likelihood." * (
            not self.model._state.outcome.role
        )


def settle_outcome(args: Namespace, methods: list[str]) -> None:
    """A method that has no regressor takes any label as classes."""
    if classifiers := [name for name in methods if name not in REGRESSORS]:
        if stated_outcome(args) == "number":
            raise InputError(
                f"--method {classifiers[0]} predicts classes only. "
                f"For a number, choose from {listing(REGRESSORS)}."
            )
        args.outcome = "classes"


def fitting_for(args: Namespace, task: str, labels: pd.Series) -> Fitting:
    return (NumberFitting if wants_number(args, labels) else ClassFitting)(args, task)
