"""A score for each column of text, rare tags or long vectors, from a ridge on all its terms.

The score is added to the shared one. It is also a term, which each task may weigh its own way.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from headstart.compute import Array
from headstart.encoding.encoder import Block
from headstart.encoding.schema import Schema
from headstart.inference.gaussians import INERT
from headstart.methods.transfer.sample import LearnedTerms, Sample, numbered
from headstart.methods.transfer.sparse_ridge import fit_ridge
from headstart.methods.transfer.stage import NamedEffect, Stage
from headstart.methods.transfer.training import Training
from headstart.records import Record, Sizes, positions, require, stored

_OWN_VARIANCE = 0.2  # of a task's weight on the score
_NAMED = 10  # how many tokens `explain` names on each side of each score


@dataclass(frozen=True)
class Span(Record):
    """A block of the stored row. Tokens have `heights`, and a row of them has unit length."""

    first: int = positions("first", below="slots")
    width: int = stored("width", least=1)
    heights: Array | None = stored("heights", None, least=5e-324)

    def check(self, sizes: Sizes) -> None:
        require(self.first + self.width <= sizes["slots"], "words")

    def __len__(self) -> int:
        return self.width if self.heights is None else len(self.heights)

    def terms(self, values: Array) -> csr_array | Array:
        cells = values[:, self.first : self.first + self.width]
        if self.heights is None:
            return np.nan_to_num(cells.astype(float))
        rows, places = np.nonzero((cells >= 0) & (cells < len(self)))
        tokens = cells[rows, places].astype(np.int64)
        heights = self.heights[tokens]
        heights = heights / np.sqrt(np.bincount(rows, heights**2))[rows]
        return csr_array((heights, (rows, tokens)), (len(values), len(self)))


@dataclass(frozen=True)
class Words(Stage):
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


def learn(training: Training) -> None:
    """A column's tokens share one ridge, and its vector has another."""
    if not training.can_bend:
        return
    groups: dict[tuple[str, str], list[tuple[Block, slice]]] = {}
    for block, slots in training.sources.schema.blocks:
        if block.kind in ("tokens", "vector") and block.width:
            groups.setdefault((block.name, block.kind), []).append((block, slots))
    for blocks in groups.values():
        _try_blocks(training, blocks)


def _try_blocks(training: Training, blocks: list[tuple[Block, slice]]) -> None:
    sample, block = training.sample, blocks[0][0]
    spans = [_span(*each, sample.batch.values) for each in blocks]
    terms = _terms(spans, sample.batch.values)
    kind, learned = block.part or block.kind, int((sample.likelihood.scales.slopes > INERT).sum())
    slot = [feature.name for feature in training.sources.schema.features].index(block.name)

    def richer(scores: Array) -> Sample:
        held_out, names = (
            sample.held_out(scores)[:, :learned],
            numbered(f"score of {kind}", learned),
        )
        own = np.full(learned, _OWN_VARIANCE)
        return sample.with_terms(LearnedTerms(slot, names, held_out - held_out.mean(axis=0), own))

    def judge(scores: Array) -> float:
        base = sample.held_out(training.fit.scores) + sample.held_out(scores)
        return training.loss_with(richer(scores), base)

    if (fit := fit_ridge(terms, sample, training.fit, judge, training.sources.n_jobs)) is None:
        return
    weights, offset = fit.weights[:, :learned].copy(), -sample.held_out(fit.scores).mean(axis=0)
    usual = terms.sum(axis=0) / ((terms != 0).sum(axis=0) + 1)
    stage = Words(
        kind, len(sample.design), spans, weights, offset[:learned], abs(usual), sample.scores
    )
    scores = training.fit.scores + fit.scores
    training.adopt_if_better([*training.stages, stage], richer(fit.scores), scores)


def _span(block: Block, slots: slice, values: Array) -> Span:
    """A token's height is its inverse document frequency."""
    if block.kind == "vector":
        return Span(slots.start, block.width, None)
    cells = values[:, slots]
    counts = np.bincount(cells[cells >= 0].astype(np.int64), minlength=len(block.levels))
    return Span(slots.start, block.width, 1 + np.log((1 + len(values)) / (1 + counts)))
