"""Decide whether an evaluation is of classes or of a number."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from headstart.errors import require_choice
from headstart.evaluation.kinds.classes import ClassKind
from headstart.evaluation.kinds.kind import Kind
from headstart.evaluation.kinds.numbers import NumberKind
from headstart.outcomes.numbers import is_number

KINDS: dict[str, type[Kind]] = {kind.wording.outcome: kind for kind in (ClassKind, NumberKind)}


def choose_kind(outcome: str | None, labels: pd.Series, methods: Iterable[Any] = ()) -> type[Kind]:
    if outcome is not None:
        require_choice("outcome", outcome, KINDS)
        return KINDS[outcome]
    return NumberKind if any(map(NumberKind.suits, methods)) or is_number(labels) else ClassKind


def kind_of(model: Any) -> Kind:
    return (NumberKind if NumberKind.suits(model) else ClassKind).of_model(model)
