"""What an estimator tells the user about a table, as warnings or errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.saving import Fitted
from headstart.core.text_encoders import embeddings_of
from headstart.data.batch import Batch
from headstart.encoding.checks.warnings import warn_if_row_ids, warn_of_leaks
from headstart.encoding.schema import Schema
from headstart.encoding.text.embedding import Embedder
from headstart.errors import (
    InputError,
    NewLevelWarning,
    UnknownTaskWarning,
    counted,
    listing,
    warn,
)
from headstart.outcomes.outcome import Outcome

_BLOCK_NAMES = {"tags": "rarer tags", "repeats": "repeated texts", "": "lesser components"}
_REHEARSING = ContextVar("rehearsing", default=False)


@contextmanager
def rehearsal() -> Iterator[None]:
    """For a copy that is thrown away, whose new levels and odd columns are no news."""
    token = _REHEARSING.set(True)
    try:
        yield
    finally:
        _REHEARSING.reset(token)


def require_content(frame: pd.DataFrame) -> None:
    if not frame.size:
        lacking = "feature(s)" if len(frame) else "rows"
        raise InputError(
            f"The table has 0 {lacking} (shape={frame.shape}) while a minimum of 1 is required."
        )


def on_sources(schema: Schema, batch: Batch, outcome: Outcome) -> None:
    notes = [f"{name!r} ({why})" for name, why in schema.left_out.items() if why != "ignored"]
    if notes:
        message = f"Left out {', '.join(notes)}. Give a column a type to keep it."
        warn(message)
    warn_if_row_ids(schema.task, len(batch), len(batch.labels))
    if outcome.discrete:
        warn_of_leaks(schema, batch)


def on_class_order(classes: Array) -> None:
    """scikit-learn's metrics sort the labels themselves, and never look at `classes_`."""
    if (classes != np.sort(classes)).any() and not _REHEARSING.get():
        message = (
            "scikit-learn's log loss and AUC expect sorted classes, but predict_proba keeps the "
            f"label's order: {listing(classes)}. To use them, fit and score on y.cat.codes."
        )
        warn(message)


def on_unused_blocks(schema: Schema, method: str) -> None:
    """For a method that takes features alone."""
    unused = [
        f"the {_BLOCK_NAMES.get(block.part, block.part)} of {block.name!r}"
        for block, _ in schema.blocks
        if block.kind not in ("verbatim", "role")
    ]
    if unused and not _REHEARSING.get():
        message = (
            f"{method} leaves out {', '.join(unused)}, and uses the features that explain lists. "
            "The transfer method uses them all."
        )
        warn(message)


def on_text_encoder(schema: Schema, embedder: Embedder | None) -> None:
    if embedder is not None and not embeddings_of(schema):
        message = "No column is read as text, so the text encoder is not used. Give one that type."
        warn(message)


def on_new_levels(schema: Schema, lacking: dict[str, list[str]]) -> None:
    added = {name: each for name, each in lacking.items() if name not in schema.verbatim_slots}
    if added and not _REHEARSING.get():
        shown = "; ".join(f"{listing(levels, 5)} in {name!r}" for name, levels in added.items())
        message = f"New categories: {shown}. Other tasks learn of them when you refresh the model."
        warn(message, NewLevelWarning)


def strange_columns(
    fitted: Fitted, values: Array, tasks: int
) -> tuple[dict[str, int], dict[str, int]]:
    """The columns that lie far from the sources' values, and the blank ones, with their rows."""
    if (ranges := fitted.ranges) is None:
        return {}, {}
    schema, far, blank = fitted.schema, ranges.far(values), ranges.blank(values, tasks)
    if (order := schema.order_slot) is not None:
        far[order] = blank[order] = 0  # time moves on, and a blank means now
    blank_slots = blank.nonzero()[0].tolist() if schema.own is None else []
    return (
        {schema.features[slot].name: int(far[slot]) for slot in far.nonzero()[0].tolist()},
        {schema.features[slot].name: len(values) for slot in blank_slots},
    )


def on_strange_columns(fitted: Fitted, values: Array, tasks: int) -> None:
    if _REHEARSING.get():
        return
    far, blank = strange_columns(fitted, values, tasks)
    if far:
        message = (
            f"Most values of {listing(far)} lie far outside the range that fit saw. "
            "Check that the units are the same."
        )
        warn(message)
    if blank:
        message = f"Every value of {listing(blank)} is blank, unlike at fit."
        warn(message)


def on_unknown_tasks(names: Array, refuse: bool) -> None:
    if not len(names):
        return
    message = f"The model has no labels for {counted(len(names), 'task')}: {listing(names)}."
    if refuse:
        raise InputError(
            f"{message} Adapt first, or let unknown tasks take the prior.",
            setting="on_unknown_task",
        )
    warn(f"{message} The prior is used.", UnknownTaskWarning)
