"""Carry rows over to a refreshed model that did not learn from them all."""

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

    def __init__(self, sample: Batch, new: Fitted) -> None:
        self._sample, self._new = sample, new

    def __call__(self, old: Encoded, vocabulary: Vocabulary) -> Batch:
        schema, outcome, batch = self._new.schema, self._new.outcome, old.batch
        frame, labels = observations(old)
        try:
            values, codes = schema.encode_into(frame, vocabulary), outcome.encode(labels)
        except InputError as error:
            misfit = MisfitError(
                "Labels kept arriving that the refreshed model could not take. "
                + error.args[0]
                + " The model is as it was. Run refresh again.",
                column=error.column,
                value=error.value,
            )
            misfit.tasks = batch.names
            raise misfit from None
        learned = self._learned.get_indexer(pd.Index(_identities(batch))) >= 0
        rows = batch.rows._replace(values=values, labels=codes, learned=learned)
        return canonical(batch.names, batch.owners, rows, schema.key is not None, outcome.discrete)

    @cached_property
    def _learned(self) -> pd.Index:
        return pd.Index(np.unique(_identities(self._sample)))


def _identities(batch: Batch) -> Array:
    """A hash of each row and its task. Equal rows are numbered, so that a late copy is new."""
    tasks = pd.util.hash_array(batch.names, categorize=False)[batch.owners]
    parts = tasks, batch.rows.fingerprints(), batch.labels, batch.weights, batch.rows.keys
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(parts))), index=False)
    return hashes.to_numpy() + hashes.groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
