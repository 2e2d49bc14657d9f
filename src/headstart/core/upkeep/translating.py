"""Carry rows over to a refreshed model that did not learn from them all."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.saving import Fitted
from headstart.core.upkeep.learning import observations
from headstart.data.batch import Batch, canonical
from headstart.data.vocabulary import Vocabulary
from headstart.errors import InputError
from headstart.storage.repository import Encoded


class MisfitError(InputError):
    """Some rows cannot be encoded for the new state, which must learn from their tasks first."""

    tasks: Array


class Translation:
    """From any earlier state to `new`, which was learned from `sample`."""

    _refusal = (
        "Labels kept arriving that the refreshed model could not take. ",
        " The model is as it was. Run refresh again.",
    )

    def __init__(self, sample: Batch, new: Fitted) -> None:
        self._sample, self._new = sample, new

    def __call__(self, old: Encoded, vocabulary: Vocabulary) -> Batch:
        schema, outcome, batch = self._new.schema, self._new.outcome, old.batch
        frame, labels = observations(old)
        try:
            values, codes = schema.encode_into(frame, vocabulary), outcome.encode(labels)
        except InputError as error:
            message = self._refusal[0] + error.args[0] + self._refusal[1]
            misfit = MisfitError(message, column=error.column, value=error.value)
            misfit.tasks = batch.names
            raise misfit from None
        new = replace(batch, rows=batch.rows._replace(values=values, labels=codes))
        rows = new.rows._replace(learned=self._was_learned(batch, new))
        return canonical(batch.names, batch.owners, rows, schema.key is not None, outcome.discrete)

    def _was_learned(self, old: Batch, new: Batch) -> Array:
        return self._learned.get_indexer(pd.Index(_identities(old))) >= 0

    @cached_property
    def _learned(self) -> pd.Index:
        return pd.Index(np.unique(_identities(self._sample)))


class Adoption(Translation):
    """To another model's state. `sample` has the sources that it holds, as it encodes them."""

    _refusal = (
        "That prior cannot take the labels that this model holds. ",
        " The model is as it was.",
    )

    def _was_learned(self, old: Batch, new: Batch) -> Array:
        """A prior without rows is taken to know those that the one in use does."""
        return super()._was_learned(new, new) if len(self._sample.labels) else old.rows.learned


def _identities(batch: Batch) -> Array:
    """A hash of each row and its task. Equal rows are numbered, so that a late copy is new."""
    tasks = pd.util.hash_array(batch.names, categorize=False)[batch.owners]
    parts = tasks, batch.rows.fingerprints(), batch.labels, batch.weights, batch.rows.keys
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(parts))), index=False)
    return hashes.to_numpy() + hashes.groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
