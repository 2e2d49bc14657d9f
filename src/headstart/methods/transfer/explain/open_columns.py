"""What `explain` says of the columns that a task brought itself."""

import numpy as np
import pandas as pd

from headstart.data.vocabulary import Vocabulary
from headstart.encoding.own_columns import SECTION, column_of
from headstart.methods.transfer.effects.open_columns import own_basis
from headstart.methods.transfer.model.prior import TransferPosterior
from headstart.outcomes.outcome import Outcome

_DAY = 86_400  # a date is kept in seconds, and explained in days


def own_effects(
    posterior: TransferPosterior, outcome: Outcome, vocabulary: Vocabulary
) -> list[pd.DataFrame]:
    """Rows for the batch's only task, if it has any."""
    if (found := own_basis(posterior)) is None:
        return []
    (basis, span), likelihood = found, posterior.prior.likelihood
    terms = basis.terms
    names, kinds = zip(*(column_of(code, vocabulary) for code in terms.columns), strict=True)
    levels = [level or "" for level in vocabulary.decode(SECTION, terms.levels)]
    units = terms.units * [_DAY if "date" in kind else 1 for kind in kinds]
    # The likelihood and the outcome expect an intercept first, which is dropped at the end.
    rows = np.arange(1, 1 + len(units))
    features = np.zeros((1 + len(units), *posterior._weights.means[0].shape[1:]))
    features[rows, :, span.start + terms.places] = (basis.scales * units)[:, None]
    scores = posterior._weights.scores(features, np.array([0, len(features)]))
    mean, variance = scores.moments(likelihood.loadings)
    own, own_sd = likelihood.in_units(mean.T, np.sqrt(variance.T))
    assumed = np.outer(np.ones(len(own)), np.r_[0, units] * basis.effect.variance**0.5)
    spread = likelihood.in_units(0 * assumed, assumed)[1]
    named = pd.DataFrame({"feature": ["", *names], "level": [None, *levels], "shared": 0.0})
    blocks = [
        named.assign(spread=each[0], own=each[1], own_sd=each[2]).sort_values(["feature", "level"])
        for each in zip(spread, own, own_sd, strict=True)
    ]
    return [outcome.effects(blocks).dropna(subset="level")]
