"""What the sources establish: the errors of effects, and contrasts with intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from headstart.compute import Array
from headstart.encoding.cells.frames import find_column
from headstart.encoding.cells.texts import spell
from headstart.encoding.design import AT_LEAST, EQUALS, NUMBER, Design
from headstart.encoding.schema import Schema
from headstart.errors import InputError, listing, setting_error
from headstart.methods.transfer.explain.effects import Evidence, shared_effects, task_effects
from headstart.methods.transfer.explain.standard_errors import level_centring
from headstart.methods.transfer.model.prior import TransferPosterior, TransferPrior
from headstart.outcomes.outcome import Outcome


def evidence_of(prior: TransferPrior) -> Evidence:
    """A model without any, such as one from a lone source, gives its effects as they are."""
    scores, terms = prior.likelihood.scores, len(prior.design)
    spreads = np.full((2, scores, terms), np.nan)
    errors = _errors(prior, sparse.diags_array(1.0 * (prior.design.gain != 0)), np.eye(scores))
    if (found := prior.standard_errors) is None:
        return Evidence(sparse.eye_array(terms, format="csr"), np.eye(scores), errors, *spreads)
    spreads[:, : found.spreads.shape[1], found.own_terms] = found.spreads
    spreads[:, (spreads[0] == 0) & np.isinf(spreads[1])] = np.nan
    return Evidence(level_centring(prior.design), prior.likelihood.centring, errors, *spreads)


def contrast_table(
    posterior: TransferPosterior, schema: Schema, outcome: Outcome, reference: Any, level: float
) -> pd.DataFrame:
    """A row per comparison of scores and contrast. The task's own figures need its labels."""
    prior, likelihood = posterior.prior, posterior.prior.likelihood
    names, changes, starts = _contrasts(prior.design, schema, _references(schema, reference))
    combinations, each = likelihood.comparisons, np.eye(likelihood.scores)
    shared = shared_effects(posterior, changes, combinations)[0]
    found = {"shared": (shared_effects, shared, _errors(prior, changes, combinations))}
    if len(posterior.labelled.labels):
        found["own"] = task_effects, *task_effects(posterior, changes, combinations)
    tables = [names.assign(measure=likelihood.comparison) for _ in combinations]
    reach = ndtri((1 + level) / 2)
    for name, (effects, means, deviations) in found.items():
        start = effects(posterior, starts, each)[0].T
        for table, mean, deviation in zip(tables, means, deviations, strict=True):
            table[name] = likelihood.compared(start, mean)
            for end, sign in (("low", -1), ("high", 1)):
                moved = likelihood.compared(start, mean + sign * reach * np.nan_to_num(deviation))
                table[f"{name}_{end}"] = np.where(np.isnan(deviation), np.nan, moved)
    return outcome.contrasts(tables)


def _errors(prior: TransferPrior, units: Any, combinations: Array) -> Array:
    if (found := prior.standard_errors) is None:
        return np.full((len(combinations), units.shape[0]), np.nan)
    return found.deviations(sparse.csr_array(units), combinations)


def _references(schema: Schema, reference: Any) -> dict[str, str]:
    if not isinstance(reference, Mapping | None):
        problem = f"must be a dict of a level by column, not {reference!r}."
        raise setting_error("reference", problem, reference)
    chosen, levelled = {}, {feature.name for feature in schema.features if feature.levels}
    for column, level in (reference or {}).items():
        if (name := find_column(schema.names, column, "feature")) not in levelled:
            message = f"Column {name!r} is not a category, so it has no reference level."
            raise InputError(message, column=name, setting="reference")
        chosen[name] = spell([level])[0]
    return chosen


def _contrasts(
    design: Design, schema: Schema, references: dict[str, str]
) -> tuple[pd.DataFrame, sparse.csr_array, sparse.csr_array]:
    """Their names, what each changes in the design, and the average row that it starts from."""
    names: list[tuple[str, str, str]] = []
    shape, units = (0, len(design)), design.units(schema)
    changes, starts, average = [sparse.csr_array(shape)], [sparse.csr_array(shape)], design.slot < 0
    places = {name: place for place, name in enumerate(schema.names)}
    for slot, feature in sorted(enumerate(schema.features), key=lambda at: places[at[1].name]):
        own = (design.slot == slot) & (design.gain != 0)
        if (number := own & (design.rule == NUMBER)).any():
            pair = ("true", "false") if feature.kind == "boolean" else ("+1", "")
            names.append((feature.title, *pair))
            change, start = (number * units)[None], 1.0 * average
            if feature.kind == "boolean":
                start -= number * (design.shift + feature.origin / feature.scale) * design.gain
        elif (levelled := own & np.isin(design.rule, (EQUALS, AT_LEAST))).any():
            codes, first = design.low[levelled].astype(int), int(design.mean[levelled].argmax())
            if feature.kind == "ordered":
                codes, first = np.r_[0, codes], 0
            levels = [feature.levels[code] for code in codes]
            if (wanted := references.get(feature.name, levels[first])) not in levels:
                raise InputError(
                    f"{wanted!r} cannot be the reference of {feature.name!r}. "
                    f"Choose from {listing(levels, 20)}.",
                    column=feature.name,
                    value=wanted,
                    setting="reference",
                )
            values = np.zeros((len(codes), schema.width), np.float32)
            values[:, slot], first = codes, levels.index(wanted)
            rows = design.expand(values) * own
            names += [(feature.title, each, wanted) for each in levels if each != wanted]
            change, start = np.delete(rows - rows[first], first, axis=0), average + rows[first]
        else:
            continue
        changes.append(sparse.csr_array(change))
        starts.append(sparse.csr_array(np.tile(start, (len(change), 1))))
    table = pd.DataFrame(names, columns=["feature", "level", "versus"])
    return table, sparse.vstack(changes, "csr"), sparse.vstack(starts, "csr")
