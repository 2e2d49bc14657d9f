"""The rows that the prior is learned from: bounded in number, fair to small tasks, and in folds."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.data.batch import Batch, id_codes, ranges, starts_of
from headstart.encoding.design import (
    LEARNED,
    MAX_LEVELS,
    NUMBER,
    Design,
    encoded_widths,
    learn_design,
)
from headstart.encoding.encoder import Feature
from headstart.inference import ep
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.inference.outliers import is_stray, is_wild
from headstart.methods.transfer.fit.empirical_bayes import Hyperprior

FOLDS = 5
NARROW = 500  # so many terms are cheap at any number of rows
INDICATOR_VARIANCE = 0.1
_MAX_ROWS = 60_000
MAX_OWN_TERMS = 64
_MOST_PERIODS = 128
_OWN_PHASES = 12  # a season with more has too few labels in each for a weight of a task's own
_LONE_SLOPES = 0.1  # the variance that all the slopes of a lone source's peers add to a score
_TREND_REACH = 4.0  # in standard deviations of the order, beyond which a shared trend stops
_FARTHEST = 1e4  # in standard deviations of any other number, which keeps variances in range
_MOST_LEFT_OUT = 0.1  # a share of the rows; with more, wild cells are the table's nature
_WRONG_SCALE = 2.0  # a factor by which a number's deviation in the sample may differ from 1
# Of tasks' intercepts, slopes and indicators.
_VARIANCES = np.array([0.7, 0.05, INDICATOR_VARIANCE])


class LearnedTerms(NamedTuple):
    """Terms that a stage learned from one column, as each sampled row's fold left out gives them.

    Tasks have their own weights on those with a positive `own_variances`, which are first guesses.
    """

    slot: int
    names: list[str]
    held_out: Array
    own_variances: Array


def numbered(name: str, count: int) -> list[str]:
    """Names for a learned term that comes once for each score."""
    return [name] if count == 1 else [f"{name} {n + 1}" for n in range(count)]


@dataclass(frozen=True)
class Sample:
    """Tasks in random order, so that each fold is a consecutive run of them.

    A lone source is cut into parts, which stand in for tasks wherever some must be held out.
    With an `order` slot, each task's latest row comes first. `basis` has further terms of tasks'
    own, whose weights have unit variance. `weeks` has a week's length in each date's slot.
    A row's entry in `scales` multiplies its task's drift and noise.
    """

    batch: Batch
    folds: Array
    lone_source: bool
    likelihood: Likelihood
    design: Design
    matrix: Array
    within_variance: Array
    own_terms: Array
    large_categories: dict[int, int]
    order: int | None
    basis: Array
    weeks: dict[int, float]
    scales: Array
    learned_variances: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def scores(self) -> int:
        return self.likelihood.scores

    @property
    def is_wide(self) -> bool:
        """Whether the space of the rows is cheaper to work in than that of the terms."""
        return len(self.design) > max(len(self.matrix), NARROW)

    @property
    def fold_count(self) -> int:
        return int(self.folds[-1]) + 1

    @property
    def timeless(self) -> Array:
        """Which terms do not come from the order. Only they may bend, since time runs on."""
        return self.design.slot != self.order

    @property
    def periods(self) -> Array:
        """Each row's period: its time's rank, or its quantile if there are very many times."""
        times = self.batch.values[:, self.order]
        edges = np.unique(times)
        if len(edges) > _MOST_PERIODS:
            edges = np.unique(np.quantile(times, np.arange(_MOST_PERIODS) / _MOST_PERIODS))
        return np.unique(np.searchsorted(edges, times, "right"), return_inverse=True)[1]

    @property
    def scale_offsets(self) -> Array:
        """What the scales add to the scores. Only a log noise has any."""
        return np.outer(np.log(self.scales), np.arange(self.scores) == 1)

    def evenly(self, most: int) -> slice:
        """At most so many rows, evenly spaced."""
        return slice(None, None, -(-len(self.matrix) // most))

    def where(self, kept: Array) -> "Sample":
        """Only these rows, and the tasks that have any."""
        batch = self.batch.where(kept)
        tasks = np.flatnonzero(batch.sizes)
        folds = np.unique(self.folds[tasks], return_inverse=True)[1]
        rows = {"matrix": self.matrix[kept], "basis": self.basis[kept], "scales": self.scales[kept]}
        return replace(self, batch=batch.select(tasks), folds=folds, **cast(Any, rows))

    def in_windows(self, most_rows: int) -> "Sample":
        """Long tasks cut into runs of rows, each of which stands for a task of that fold."""
        batch, counts = self.batch, -(-self.batch.sizes // most_rows)
        tasks, places = np.repeat(np.arange(len(batch)), counts), ranges(0 * counts, counts)
        # If all tasks were cut at once, a shared move there would pass for the runs' own levels.
        staggered = (
            (places + (places > 0) * (tasks % 5 - 2) / 8) * batch.sizes[tasks] / counts[tasks]
        )
        firsts = batch.starts[tasks] + staggered.astype(np.int64)
        windows = Batch(batch.names[tasks], np.r_[firsts, batch.starts[-1]], batch.rows)
        return replace(self, batch=windows, folds=self.folds[tasks])

    def held_out(self, per_fold: Array) -> Array:
        """From rows' scores with each fold left out, each row's with its own fold left out."""
        return per_fold[self.folds[self.batch.owners], np.arange(len(self.matrix))]

    def with_terms(self, terms: LearnedTerms) -> "Sample":
        own, centred = np.flatnonzero(terms.own_variances), _centred(terms.held_out, self.batch)
        return replace(
            self,
            design=self.design.with_learned(terms.slot, terms.names),
            matrix=np.hstack([self.matrix, terms.held_out]),
            within_variance=np.r_[self.within_variance, (centred**2).mean(axis=0) + 1e-12],
            own_terms=np.r_[self.own_terms, len(self.design) + own],
            learned_variances=np.r_[self.learned_variances, terms.own_variances[own]],
        )

    def hyperprior(self) -> Hyperprior:
        """How far tasks are assumed to differ in their intercept, slopes and indicators."""
        family = np.where(self.design.rule[self.own_terms] == NUMBER, 1, 2)
        family[0] = 0
        intercepts, slopes, _ = (scale[:, None] for scale in self.likelihood.scales)
        mean_variance = np.where(family == 0, 0.3, 0.003 * slopes)
        variance = _VARIANCES[family] * np.where(family == 0, intercepts, slopes)
        if self.lone_source:  # nothing will correct them, so many terms must not add up to much
            spread = variance[:, 1:] @ self.matrix[:, self.own_terms[1:]].var(axis=0)
            variance[:, 1:] /= max(1.0, spread[0] / slopes[0, 0] / _LONE_SLOPES)
        learned = np.flatnonzero(self.design.rule[self.own_terms] == LEARNED)
        variance[:, learned] = self.learned_variances * slopes / slopes[0]
        family[learned] = len(_VARIANCES) + learned  # factors come in order of strength
        return Hyperprior(
            0 * variance, mean_variance, variance, family, self.likelihood.alike_scores
        )


def row_budget(width: int, scores: int) -> int:
    """Learning costs rows x scores x width squared, so wide tables get fewer rows."""
    return int(np.clip(1e10 / (scores * (width + 200) ** 2), 10_000, _MAX_ROWS))


def draw_sample(sources: Sources, likelihood: Likelihood, most_rows: int = _MAX_ROWS) -> Sample:
    scores, rng = likelihood.scores, sources.rng
    columns, order = sources.schema.features, sources.schema.order_slot
    width = encoded_widths(sources.schema).total()
    budget = min(row_budget(width, scores), most_rows)
    batch = _bounded(
        sources.batch, budget, max(200, 20_000 // scores), rng, order, likelihood.set_slot
    )
    batch = _without_wild_rows(batch, columns, likelihood)
    lone = len(batch) == 1
    if lone:
        cuts = np.unique(np.linspace(0, batch.starts[-1], FOLDS + 1).astype(np.int64))
        batch = Batch(np.repeat(batch.names, len(cuts) - 1), cuts, batch.rows)
    design = _unclipped(learn_design(sources.schema, batch.values), batch.values, order)
    large = {
        slot: len(column.levels)
        for slot, column in enumerate(columns)
        if column.kind == "category" and len(column.levels) > MAX_LEVELS
    }
    # Terms for a phrase's commonest levels would take the effects that belong to their words.
    worded = {block.name for block, _ in sources.schema.blocks if block.kind == "tokens"}
    phrases = [slot for slot in large if columns[slot].name in worded]
    design = replace(design, gain=design.gain * ~np.isin(design.slot, phrases))
    matrix = design.expand(batch.values)
    centred = _centred(matrix, batch)
    within = (centred**2).mean(axis=0)
    within[within < 1e-12] = 0
    # A column that is constant within every source describes the task, and needs no own slope.
    # One that is constant everywhere is a declared level that only new tasks can teach.
    varying = (within > 0) | (np.ptp(matrix, axis=0) == 0) | lone
    fine = [
        at
        for at, each in enumerate(columns)
        if each.kind == "season" and len(each.levels) > _OWN_PHASES
    ]
    candidates = np.flatnonzero(
        varying & ~np.isin(design.slot, [-1, *large, *fine]) & (design.slot != order)
    )
    own_terms = np.r_[0, _most_varied(candidates, centred, batch, likelihood)]
    folds = np.arange(len(batch)) * min(len(batch), FOLDS) // len(batch)
    weeks = {slot: 7 / each.scale for slot, each in enumerate(columns) if each.kind == "date"}
    terms = design, matrix, within, own_terms
    return Sample(
        batch,
        folds,
        lone,
        likelihood,
        *terms,
        large,
        order,
        matrix[:, :0],
        weeks,
        np.ones(len(matrix)),
    )


def _bounded(
    batch: Batch,
    rows: int,
    tasks: int,
    rng: np.random.Generator,
    order: int | None,
    set_slot: int | None,
) -> Batch:
    drawn = rng.permutation(len(batch))[:tasks]
    per_task = int(min(max(200, 3 * np.median(batch.sizes)), max(64, rows / len(batch))))
    drawn = drawn[starts_of(np.minimum(batch.sizes[drawn], per_task))[:-1] < rows]
    chosen = batch.select(drawn).shuffled(rng, set_slot)
    if order is not None:
        latest_first = np.lexsort((-chosen.values[:, order], chosen.owners))
        chosen = replace(chosen, rows=chosen.rows.take(latest_first))
    ranks = chosen.ranks
    if set_slot is not None:
        sets = ep.set_starts(id_codes(chosen.values, set_slot), chosen.starts)[0]
        ranks = ranks[sets[:-1]].repeat(np.diff(sets))
    return chosen.where(ranks < per_task)


def _without_wild_rows(batch: Batch, features: list[Feature], likelihood: Likelihood) -> Batch:
    """A wild row would set slopes and spreads for everyone. Its own task still learns from it."""
    owners, wild = batch.owners, np.zeros(len(batch.labels), bool)
    for slot in (slot for slot, feature in enumerate(features) if not feature.has_levels):
        wild |= is_wild(batch.values[:, slot], owners)
    wild &= wild.mean() <= _MOST_LEFT_OUT or is_stray(wild, owners)
    # Slips seldom come in pairs. Wild labels that keep coming with wild cells are large cases.
    large = wild & is_wild(batch.labels, owners) if not likelihood.alike_scores else wild & False
    wild = (wild | likelihood.unfit(batch)) & ~(large & (large.sum() > 1))
    return batch if wild.all() else batch.where(~wild).filled()


def _unclipped(design: Design, values: Array, order: int | None) -> Design:
    """Numbers keep their values, and get the sample's scale if rows outside it set another."""
    low, high, gain = design.low.copy(), design.high.copy(), design.gain.copy()
    for term in np.flatnonzero(design.rule == NUMBER):
        column = values[:, design.slot[term]]
        column, mean = column[~np.isnan(column)].astype(float), design.mean[term]
        if len(np.unique(column)) > 2 and abs(np.log(column.std())) > np.log(_WRONG_SCALE):
            gain[term] = 1 / column.std()
        reach = (_TREND_REACH if design.slot[term] == order else _FARTHEST) / gain[term]
        low[term], high[term] = column.min(initial=mean - reach), column.max(initial=mean + reach)
    return replace(design, low=low, high=high, gain=gain)


def _centred(matrix: Array, batch: Batch) -> Array:
    """Less each task's mean."""
    means = np.add.reduceat(matrix, batch.starts[:-1]) / batch.sizes[:, None]
    return matrix - means[batch.owners]


def _most_varied(candidates: Array, centred: Array, batch: Batch, likelihood: Likelihood) -> Array:
    """In a wide table, the terms that within tasks go with the labels most beyond chance."""
    if len(candidates) <= MAX_OWN_TERMS:
        return candidates
    excess, scale = np.zeros((2, centred.shape[1]))
    zeros = np.zeros((len(centred), likelihood.scores))
    gradients = ep.tilted(*likelihood.compiled, likelihood.targets(batch), zeros, zeros)[1]
    for outcome in gradients.T[..., None]:
        products = centred * _centred(outcome, batch)
        chance = np.add.reduceat(products**2, batch.starts[:-1])
        excess += (np.add.reduceat(products, batch.starts[:-1]) ** 2 - chance).sum(axis=0)
        scale += (chance**2).sum(axis=0)
    strength = (excess / np.sqrt(scale + 1e-9))[candidates]
    return np.sort(candidates[np.argsort(-strength, kind="stable")[:MAX_OWN_TERMS]])
