"""What the transfer classifier and regressor share: their settings, reports and learning."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import pandas as pd

from headstart.core.advice import Adviser
from headstart.core.chunked import per_chunk
from headstart.core.contracts import Sources
from headstart.core.settings import require_positive
from headstart.encoding.design import encoded_widths
from headstart.encoding.embedding import TextEncoder
from headstart.errors import InputError, require_choice
from headstart.inference.likelihoods import Likelihood
from headstart.methods.transfer.boosting import require_lightgbm
from headstart.methods.transfer.learning import EFFORTS, learn_prior
from headstart.methods.transfer.prior import TransferPrior
from headstart.methods.transfer.size import check_size


@dataclass(repr=False, eq=False, kw_only=True)
class TransferEstimator(Adviser):
    """An estimator whose prior is learned in stages, under a likelihood of its choice."""

    effort: Literal["linear", "medium", "full"] = "full"
    guard: float = 0.01
    text_encoder: TextEncoder | None = None

    def novelty(self, tasks: object = None) -> pd.DataFrame:
        """For these tasks, or all, the chance given its labels that each is unlike the sources."""
        state = self._state
        held = self._store.get(self.tasks_ if tasks is None else self._held(tasks))
        parts = per_chunk(
            state.prior,
            self._store,
            held.window(0, 0),
            lambda posterior, _: posterior.novelty,
            self.n_jobs,
            state.prior.costs(),
        )
        novelty = np.concatenate([np.zeros(0), *parts])
        return pd.DataFrame({"task": held.names, "labels": held.sizes, "novelty": novelty})

    @property
    def stages_(self) -> list[str]:
        """The parts of the model that `fit` kept."""
        stages = cast(TransferPrior, self._state.prior).stages
        return list(dict.fromkeys(title for stage in stages for title in stage.titles))

    @abstractmethod
    def _learn_likelihood(self, sources: Sources) -> Likelihood: ...

    @property
    def _uses_blocks(self) -> bool:
        return True

    @property
    def _text_encoder(self) -> TextEncoder | None:
        return self.text_encoder

    def _require_libraries(self) -> None:
        if self.effort == "full":
            require_lightgbm()

    def _learn(self, sources: Sources) -> TransferPrior:
        require_choice("effort", self.effort, EFFORTS)
        require_positive("guard", self.guard, or_zero=True)
        if self.guard >= 1:
            raise InputError(f"guard is a probability below 1, not {self.guard!r}.")
        self._require_libraries()
        width = encoded_widths(sources.schema).total()
        check_size(len(sources.batch.labels), width, sources.outcome.scores)
        likelihood = self._learn_likelihood(sources)
        return learn_prior(sources, likelihood, self.effort, float(self.guard))
