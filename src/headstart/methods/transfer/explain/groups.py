"""What `explain` says of groups: the spread between them at each level, and each one's effect."""

import numpy as np
import pandas as pd

from headstart.core.saving import Fitted
from headstart.data import ledger
from headstart.encoding.cells.texts import as_texts
from headstart.methods.transfer.effects.groups import Groups
from headstart.methods.transfer.model.prior import TransferPosterior
from headstart.storage.observations import as_given
from headstart.storage.store import Store

BETWEEN = "(between groups)"


def group_effects(posterior: TransferPosterior, state: Fitted, store: Store) -> list[pd.DataFrame]:
    """Rows for the groups of the batch's only task, or of all tasks if it has no labels."""
    if not isinstance(groups := posterior.prior.grouping, Groups):
        return []
    table, likelihood, found = groups.table, posterior.prior.likelihood, []
    columns = np.array([name for name, role in state.schema.roles.items() if role == "group"])
    pages = (page for page, _ in store.pages())
    for held in (
        [store.get(posterior.labelled.names, True)] if len(posterior.labelled.labels) else pages
    ):
        keys = table.cells(held.values)[0].keys
        rows = held.rows.take(np.unique(keys, return_index=True)[1])
        (cells, means), given = table.cells(rows.values), as_given(rows).reindex(columns=columns)
        ids = pd.DataFrame(
            {name: (t := as_texts(given[name])).per_row(t.distinct, "") for name in columns}
        )
        for at, used in enumerate(table.levels):
            shifts, variances = ledger.of_groups(
                store.book,
                cells.groups[:, at],
                cells.variances[:, at],
                groups.scores(posterior.prior),
            )
            names = [": ".join(each) for each in ids[columns[used]].to_numpy()]
            effects = pd.DataFrame(means[:, at] + likelihood.unrotated(shifts)).assign(
                place=at, level=names, error=variances.mean(axis=1) ** 0.5
            )
            found.append(effects[cells.groups[:, at] > 0])
    spreads = pd.DataFrame(
        {"place": range(len(table.levels)), "level": BETWEEN, "spread": table.variances**0.5}
    )
    rows_of = pd.concat(
        [spreads, pd.concat([spreads[:0], *found]).sort_values("level")]
    ).drop_duplicates(["place", "level"])
    # The likelihood and the outcome expect an intercept first, which is dropped at the end.
    named = pd.concat([pd.DataFrame({"place": [0]}), rows_of.sort_values("place", kind="stable")])
    named = named.reindex(columns=["place", "level", "spread", "error", *range(likelihood.scores)])
    shared = named[list(range(likelihood.scores))].to_numpy(float).T
    figures = {
        name: likelihood.in_units(shared, np.tile(named[source].to_numpy(float), (len(shared), 1)))[
            1
        ]
        for name, source in (("spread", "spread"), ("shared_sd", "error"))
    }
    figures |= {"shared": likelihood.in_units(shared, shared)[0], "own": shared * np.nan}
    titles = np.array([": ".join(columns[used]) for used in table.levels])
    names_of = pd.DataFrame({"feature": titles[named["place"]], "level": named["level"].to_numpy()})
    blocks = [
        names_of.assign(**{name: each[k] for name, each in figures.items()})
        for k in range(len(shared))
    ]
    return [state.outcome.effects(blocks).dropna(subset="level")]
