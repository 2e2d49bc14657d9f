"""Encoded rows as the numeric design matrix that linear models take."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from headstart.compute import Array, kernel
from headstart.encoding.cells.limits import MAX_WIDTH
from headstart.encoding.encoder import Feature
from headstart.encoding.schema import Schema
from headstart.records import Record, Sizes, positions, require, stored

INTERCEPT, NUMBER, EQUALS, AT_LEAST, BLANK, LEARNED = range(6)
MAX_LEVELS = 50
_REACH = 5.0

_Term = tuple[int, int, float, float, float, float, float]


@dataclass(frozen=True)
class Design(Record):
    """One entry in each array per term, that is, per column of the matrix.

    A term applies its `rule` to the feature in `slot`. A number is clipped to `low` and `high`
    and an indicator compares with the level `low`. The result, or `mean` for a blank or an unseen
    category, becomes (result - shift) * gain. The last terms may be `learned`: they are left at
    zero for a stage to fill, and listed here by name.
    """

    slot: Array = positions("slot", "terms", below="features", least=-1)
    rule: Array = positions("rule", "terms", below=LEARNED + 1)
    low: Array = stored("low", "terms")
    high: Array = stored("high", "terms")
    mean: Array = stored("mean", "terms")
    shift: Array = stored("shift", "terms")
    gain: Array = stored("gain", "terms")
    learned: list[str] = stored("learned")

    def check(self, sizes: Sizes) -> None:
        # The stated width leaves out the intercept and the terms for blanks.
        require(len(self) <= 2 * MAX_WIDTH + 1, "terms")
        require(((self.slot < 0) == (self.rule == INTERCEPT)).all(), "terms")
        first = sizes["plain terms"] = len(self) - len(self.learned)
        require(((self.rule == LEARNED) == (np.arange(len(self)) >= first)).all(), "terms")
        for term in np.flatnonzero(np.isin(self.rule, (EQUALS, AT_LEAST))):
            require(0 <= self.low[term] < sizes["levels", self.slot[term]], "terms")

    def __len__(self) -> int:
        return len(self.slot)

    def with_learned(self, slot: int, names: list[str]) -> "Design":
        """With more terms, which come from the column that has this slot."""
        parts = self.slot, self.rule, self.low, self.high, self.mean, self.shift, self.gain
        added = zip(parts, (slot, LEARNED, 0.0, 0.0, 0.0, 0.0, 1.0), strict=True)
        slots, rules, low, high, mean, shift, gain = (
            np.append(part, [new] * len(names)) for part, new in added
        )
        return Design(slots, rules, low, high, mean, shift, gain, [*self.learned, *names])

    def expand(self, values: Array) -> Array:
        return _expand(
            values, self.slot, self.rule, self.low, self.high, self.mean, self.shift, self.gain
        )

    def units(self, schema: Schema) -> Array:
        """Multiplying a weight by this gives its effect per unit of the user's column."""
        scales = np.array([*(feature.scale for feature in schema.features), 1.0])
        return self.gain / np.where(self.rule == NUMBER, scales[self.slot], 1.0)

    def describe(self, schema: Schema) -> pd.DataFrame:
        """Each term's feature and level, in the table's order, indexed by the term's position."""
        places = {name: place for place, name in enumerate(schema.names)}
        rows, learned = [], iter(self.learned)
        for slot, rule, level in zip(self.slot, self.rule, self.low, strict=True):
            if rule == INTERCEPT:
                rows.append((-1, "(intercept)", ""))
            elif rule == LEARNED:
                name = schema.features[slot].name
                rows.append((places[name], name, f"({next(learned)})"))
            else:
                feature = schema.features[slot]
                rows.append(
                    (places[feature.name], feature.title, _level_name(feature, rule, level))
                )
        terms = pd.DataFrame(rows, columns=["place", "feature", "level"])
        return terms.sort_values("place", kind="stable").drop(columns="place")


def encoded_widths(schema: Schema) -> Counter[str]:
    """How many terms each of the table's columns gives, apart from one that marks blanks."""
    widths: Counter[str] = Counter()
    for feature in schema.features:
        widths[feature.name] += min(len(feature.levels), MAX_LEVELS) or 1
    return widths


def learn_design(
    schema: Schema, values: Array, *, intercept: bool = True, standardize: bool = True
) -> Design:
    """With an intercept every term is centred. Without one, zero keeps the user's meaning."""
    terms: list[_Term] = [(-1, INTERCEPT, 0.0, 0.0, 1.0, 0.0, 1.0)] if intercept else []
    for slot, feature in enumerate(schema.features):
        blank = np.isnan(values[:, slot])
        present = values[~blank, slot]
        if feature.levels:
            rule, levels, rates = _indicators(feature, present[present >= 0], len(values))
            for level, rate in zip(levels, rates, strict=True):
                terms.append((slot, rule, level, level, rate, rate * intercept, 1.0))
        elif not feature.has_levels:
            terms.append(_number(slot, feature, present, intercept, standardize))
        if rate := float(blank.mean()):
            terms.append((slot, BLANK, 0.0, 0.0, rate, rate * intercept, 1.0))
    slots, rules, low, high, mean, shift, gain = np.array(terms, float).reshape(-1, 7).T.copy()
    return Design(slots.astype(np.int64), rules.astype(np.int64), low, high, mean, shift, gain, [])


def _number(slot: int, feature: Feature, present: Array, centre: bool, standardize: bool) -> _Term:
    mean = float(present.mean(dtype=float)) if len(present) else 0.0
    # Values far beyond anything that the sources showed would give absurdly sure predictions.
    low = float(present.min(initial=mean - _REACH))
    high = float(present.max(initial=mean + _REACH))
    shift = mean if centre else -feature.origin / feature.scale
    gain = 1.0 if standardize else feature.scale
    return slot, NUMBER, low, high, mean, shift, gain


def _indicators(feature: Feature, present: Array, rows: int) -> tuple[int, Array, Array]:
    counts = np.bincount(present.astype(np.int64), minlength=len(feature.levels))
    if feature.kind == "ordered":
        steps = np.linspace(1, len(counts) - 1, min(len(counts) - 1, MAX_LEVELS)).astype(int)
        return AT_LEAST, steps, np.cumsum(counts[::-1])[::-1][steps] / max(len(present), 1)
    most = len(counts) if feature.kind == "season" else MAX_LEVELS
    commonest = np.sort(np.argsort(-counts, kind="stable")[:most])
    return EQUALS, commonest, counts[commonest] / rows


def _level_name(feature: Feature, rule: int, level: float) -> str:
    if rule in (NUMBER, BLANK):
        return "(blank)" if rule == BLANK else ""
    return (">= " if rule == AT_LEAST else "") + feature.levels[int(level)]


@kernel
def _expand(
    values: Array,
    slot: Array,
    rule: Array,
    low: Array,
    high: Array,
    mean: Array,
    shift: Array,
    gain: Array,
) -> Array:
    matrix = np.empty((len(values), len(slot)))
    for row in range(len(values)):
        for term in range(len(slot)):
            result = mean[term]
            if INTERCEPT < rule[term] < LEARNED:
                value = values[row, slot[term]]
                if rule[term] == BLANK:
                    result = np.isnan(value)
                elif rule[term] == NUMBER:
                    if not np.isnan(value):
                        result = min(max(value, low[term]), high[term])
                elif rule[term] == EQUALS:
                    if not value < 0:
                        result = value == low[term]
                elif value >= 0:
                    result = value >= low[term]
            matrix[row, term] = (result - shift[term]) * gain[term]
    return matrix
