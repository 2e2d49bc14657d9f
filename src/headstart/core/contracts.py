"""What a method supplies: it learns a `Prior`, which conditions into a `Posterior`, which predicts.

All three steps work on encoded rows, for a whole batch of tasks at a time.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.batch import Batch
from headstart.encoding.columns import Column
from headstart.encoding.schema import Schema


@dataclass(frozen=True)
class Sources:
    """What a prior is learned from. Tasks and rows are in canonical order."""

    batch: Batch
    schema: Schema
    classes: int
    rng: np.random.Generator
    n_jobs: int | None


class Posterior(ABC):
    """What is believed about each task of one batch. It lives no longer than a chunk of work."""

    @abstractmethod
    def predict(self, query: Batch) -> Array:
        """Class probabilities for rows of the same tasks, in the same order."""

    @abstractmethod
    def explain(self, schema: Schema, classes: Array) -> pd.DataFrame:
        """Describe the batch's only task to the user."""


class BayesianPosterior(Posterior):
    """A posterior that knows its uncertainty, from which intervals and advice follow."""

    @abstractmethod
    def draws(self, query: Batch, count: int) -> Array:
        """Class probabilities under `count` posterior draws, shaped (rows, draws, classes).

        Each draw fixes a task's parameters for all its rows. The same call gives the same draws.
        """


class Prior(ABC):
    """What a method learned from the sources.

    Each is a frozen dataclass of arrays, numbers, text and other such dataclasses, so that it can
    be saved and sent to other processes. Its `tag` names it in model files.
    """

    tag: ClassVar[str]
    by_tag: ClassVar[dict[str, type["Prior"]]] = {}

    def __init_subclass__(cls) -> None:
        Prior.by_tag[cls.tag] = cls

    def __deepcopy__(self, memo: object) -> "Prior":
        return self

    @abstractmethod
    def check(self, columns: list[Column], classes: int) -> None:
        """Raise a `ValueError` unless every type, shape and index suits these columns and classes.

        It is called on a prior read from a file, before any kernel sees it.
        """

    @abstractmethod
    def condition(self, labelled: Batch) -> Posterior:
        """Update on each task's labelled rows, of which there may be none."""

    @abstractmethod
    def costs(self) -> tuple[int, int]:
        """Roughly how many numbers the work holds per row and per task, which sizes the chunks."""

    def with_classes(self, count: int) -> "Prior | None":
        """The same prior over more classes, if the method can take new ones after `fit`."""
        return None

    def draw_costs(self, values_per_row: int) -> tuple[int, int]:
        """The same for work with a `BayesianPosterior`'s draws or evidence."""
        row_cost, task_cost = self.costs()
        return row_cost + values_per_row, task_cost
