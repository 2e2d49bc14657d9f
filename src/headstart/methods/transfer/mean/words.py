"""A score for each column of text, rare tags or long vectors, from a ridge on all its terms.

The score is added to the shared one. It is also a term, which each task may weigh its own way.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy.sparse import csr_array, hstack

from headstart.compute import Array
from headstart.encoding.encoder import Block
from headstart.encoding.schema import Schema
from headstart.methods.transfer.fit.levels import Levels, without_levels
from headstart.methods.transfer.fit.sample import LearnedTerms, Sample, numbered
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.sparse_ridge import fit_ridge
from headstart.methods.transfer.model.parts import MeanTerm, NamedEffect
from headstart.records import Record, Sizes, positions, require, stored

_OWN_VARIANCE = 0.2  # of a task's weight on the score
_LEVEL_HEIGHTS = 0.2, 0.7, 2.0  # a level's own spread, in units of that of all its words
_NAMED = 10  # how many tokens `explain` names on each side of each score


@dataclass(frozen=True)
class Span(Record):
    """A block of the stored row. Tokens have `idf`, and a row of them has unit length."""

    first: int = positions("first", below="slots")
    width: int = stored("width", least=1)
    idf: Array | None = stored("heights", None, least=5e-324)

    def check(self, sizes: Sizes) -> None:
        require(self.first + self.width <= sizes["slots"], "words")

    def __len__(self) -> int:
        return self.width if self.idf is None else len(self.idf)

    def terms(self, values: Array) -> csr_array | Array:
        cells = values[:, self.first : self.first + self.width]
        if self.idf is None:
            return np.nan_to_num(cells.astype(float))
        rows, places = np.nonzero((cells >= 0) & (cells < len(self)))
        tokens = cells[rows, places].astype(np.int64)
        idf = self.idf[tokens]
        idf = idf / np.sqrt(np.bincount(rows, idf**2))[rows]
        return csr_array((idf, (rows, tokens)), (len(values), len(self)))


@dataclass(frozen=True)
class Words(MeanTerm):
    """`usual` is how much each token adds to a row that has it, for `explain`. It is 0 if rare."""

    tag = "words"

    kind: str = stored("kind")
    first_term: int = positions("first_term", below="terms")
    spans: list[Span] = stored("spans")
    weights: Array = stored("weights", "tokens", "learned")
    offset: Array = stored("offset", "learned")
    usual: Array = stored("usual", "tokens", least=0)
    scores: int = stored("scores")

    def check(self, sizes: Sizes) -> None:
        require(self.spans and sum(map(len, self.spans)) == sizes["tokens"], "words")
        require(self.first_term + sizes["learned"] <= sizes["terms"], "words")
        require(sizes["learned"] <= self.scores == sizes["scores"], "words")

    @property
    def titles(self) -> list[str]:
        return [self.kind]

    def fill(self, values: Array, matrix: Array) -> None:
        scores = _terms(self.spans, values) @ self.weights + self.offset
        matrix[:, self.first_term : self.first_term + len(self.offset)] = scores

    def score(self, values: Array, matrix: Array) -> Array:
        added, count = np.zeros((len(matrix), self.scores)), len(self.offset)
        added[:, :count] = matrix[:, self.first_term : self.first_term + count] - self.offset
        return added

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        added = self.score(values, matrix)
        added[:, : len(self.offset)] += self.offset  # from the average row, not from an empty one
        return slots[[self.first_term]], added[:, None]

    def named_effects(self, schema: Schema) -> list[NamedEffect]:
        block = next(b for b, at in schema.blocks if at.start == self.spans[0].first)
        effects = (self.weights * self.usual[:, None])[: len(block.levels)]
        order = np.argsort(effects, axis=0, kind="stable")
        named = np.unique(np.vstack([order[:_NAMED], order[-_NAMED:]]))
        return [
            NamedEffect(block.name, block.levels[token], self.first_term, effects[token])
            for token in named[np.argsort(-effects[named, -1], kind="stable")]
            if effects[token].any()
        ]

    def row_cost(self, scores: int) -> int:
        return 4 * sum(span.width for span in self.spans)


def _terms(spans: list[Span], values: Array) -> csr_array | Array:
    parts = [span.terms(values) for span in spans]
    return parts[0] if len(parts) == 1 else hstack(parts, "csr")


def learn(training: Training) -> Training:
    """A column's tokens share one ridge, and its vector has another."""
    if not training.allows_curves:
        return training
    groups: dict[tuple[str, str], list[tuple[Block, slice]]] = {}
    for block, slots in training.sources.schema.blocks:
        if block.kind in ("tokens", "vector") and block.width:
            groups.setdefault((block.name, block.kind), []).append((block, slots))
    return reduce(_try_blocks, groups.values(), training)


def _try_blocks(training: Training, blocks: list[tuple[Block, slice]]) -> Training:
    """A phrase's level effects are fitted again beside its words, whose effects they had taken."""
    sample, block, base = training.sample, blocks[0][0], training.fit
    spans = [_span(*each, sample.batch.values) for each in blocks]
    terms = _terms(spans, sample.batch.values)
    kind, learned = block.part or block.kind, int(sample.likelihood.scales.sloped.sum())
    slot = [feature.name for feature in training.sources.schema.features].index(block.name)
    count, choices = terms.shape[1], {0.0: terms}
    if has_levels := slot in base.level_scores:
        base = base._replace(scores=base.scores - base.level_scores[slot])
        indicators = _indicators(sample, slot)
        choices = {height: hstack([terms, height * indicators], "csr") for height in _LEVEL_HEIGHTS}

    def richer(weights: Array) -> Sample:
        held_out = sample.held_out(_scores(terms, weights[:, :count]))[:, :learned]
        names, own = numbered(f"score of {kind}", learned), np.full(learned, _OWN_VARIANCE)
        return sample.with_terms(LearnedTerms(slot, names, held_out - held_out.mean(axis=0), own))

    def judge(height: float, weights: Array) -> float:
        added = sample.held_out(_scores(choices[height], weights))
        return training.loss_with(richer(weights), sample.held_out(base.scores) + added)

    fits = {
        height: ridge
        for height, each in choices.items()
        if (ridge := fit_ridge(each, sample, base, partial(judge, height), training.sources.n_jobs))
    }
    if not fits:
        return training
    height = min(fits, key=lambda height: judge(height, fits[height].weights))
    weights, variance = fits[height]
    scores = _scores(terms, weights[:, :count])
    offset = -sample.held_out(scores).mean(axis=0)[:learned]
    usual = abs(terms.sum(axis=0) / ((terms != 0).sum(axis=0) + 1))
    kept = weights[-1, :count, :learned].copy()
    words = Words(kind, len(sample.design), spans, kept, offset, usual, sample.scores)
    mean = [*training.mean, words]
    if not has_levels:
        return training.if_better(mean, richer(weights), base.scores + scores)
    effects = height * weights[:, count:]
    mean = [*without_levels(mean, slot), Levels(slot, effects[-1].copy())]
    level_scores = _scores(indicators, effects)
    tried = training.if_better(mean, richer(weights), base.scores + (scores + level_scores))
    if tried is training:
        return training
    variance = np.minimum(height**2 * variance, base.level_variances[slot])
    fit = tried.fit._replace(
        level_scores=base.level_scores | {slot: level_scores},
        level_variances=base.level_variances | {slot: variance},
    )
    return replace(tried, fit=fit)


def _scores(terms: csr_array | Array, weights: Array) -> Array:
    return np.array([terms @ of_fold for of_fold in weights])


def _indicators(sample: Sample, slot: int) -> csr_array:
    rows = np.flatnonzero((codes := sample.batch.values[:, slot]) >= 0)
    entries = np.ones(len(rows)), (rows, codes[rows].astype(np.int64))
    return csr_array(entries, (len(codes), sample.large_categories[slot]))


def _span(block: Block, slots: slice, values: Array) -> Span:
    """A token's height is its inverse document frequency."""
    if block.kind == "vector":
        return Span(slots.start, block.width, None)
    cells = values[:, slots]
    counts = np.bincount(cells[cells >= 0].astype(np.int64), minlength=len(block.levels))
    return Span(slots.start, block.width, 1 + np.log((1 + len(values)) / (1 + counts)))
