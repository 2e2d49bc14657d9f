"""Sudden changes: a task may draw its weights afresh, and its older labels then stop counting.

Age is counted in a task's distinct times, back from its latest. A change may fall at any of `AGES`,
which cut the task's rows into cells. A segment is a run of cells without a change.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from headstart.compute import Array
from headstart.data.batch import Batch, ranges, starts_of
from headstart.inference import ep
from headstart.inference.mixture import Mixture, Posteriors
from headstart.records import Record, positions, stored

# One odd label is an outlier, so a change needs two.
AGES = np.r_[0, np.rint(2 ** np.arange(1, 40, 0.5))].astype(np.int64)
_ROWS_PER_CELL = 64  # enough to tell whether a cell is like its neighbours
_UNLIKELY, _WORTH_A_SEARCH = 0.003, 0.015  # the odds of a change at one age, and at any
_log_sum = np.logaddexp.reduce  # over the first axis; SciPy's has a high cost per call


class Conditioned(NamedTuple):
    """Tasks' posteriors, and the chance that each labelled row still describes its task."""

    weights: Posteriors
    current: Array


@dataclass(frozen=True)
class Changes(Record):
    """`latest` is the time of the sources' last row."""

    slot: int = positions("slot", below="features")
    hazard: float = stored("hazard", least=5e-324, below=1)
    latest: float = stored("latest")

    def condition(
        self, mixture: Mixture, observed: ep.Observations, labelled: Batch
    ) -> Conditioned:
        """Most tasks show no sign of a change, and are spared the search for one."""
        times, current = labelled.values[:, self.slot], np.ones(len(labelled.labels))
        oldest_first = np.lexsort((times, labelled.owners))
        observed, times = observed.taken(oldest_first, labelled.starts), times[oldest_first]
        steady, odds = _steady(mixture, observed, times)
        if not len(tasks := np.flatnonzero(self.hazard * odds > _WORTH_A_SEARCH)):
            return Conditioned(steady, current)
        rows = ranges(labelled.starts[tasks], sizes := labelled.sizes[tasks])
        segments = Segments(mixture, observed.taken(rows, starts_of(sizes)), times[rows])
        changed = segments.posteriors(last := segments.last_change(self.hazard))
        steady.log_joint[:, tasks], current[oldest_first[rows]] = (
            changed.log_joint,
            segments.current(last),
        )
        for whole, part in zip(
            steady.means + steady.covariances, changed.means + changed.covariances, strict=True
        ):
            whole[tasks] = part
        return Conditioned(steady, current)

    def fill_times(self, query: Batch, labelled: Batch) -> None:
        """A row without a time gets that of its task's latest label, or else the sources'."""
        if (blank := np.isnan(query.values[:, self.slot])).any():
            query.values[blank, self.slot] = self.now(labelled)[query.owners[blank]]

    def now(self, labelled: Batch) -> Array:
        now = np.where(labelled.sizes, -np.inf, self.latest)
        np.maximum.at(now, labelled.owners, labelled.values[:, self.slot].astype(float))
        return now


def _steady(mixture: Mixture, observed: ep.Observations, times: Array) -> tuple[Posteriors, Array]:
    """The posteriors without a change, and the summed Bayes factors for a single one.

    A sweep forward in time gives the evidence of the rows up to each, and one backward of those
    from each on.
    """
    starts, sizes = observed.starts, np.diff(observed.starts)
    owners, rows = np.arange(len(sizes)).repeat(sizes), np.arange(len(times))
    mirrored = (starts[:-1] + starts[1:] - 1)[owners] - rows
    steady, forward = mixture.condition_in_order(observed)
    backward = mixture.condition_in_order(observed.taken(mirrored, starts), refine=False)[1][
        mirrored
    ]
    whole = (forward[starts[1:][owners] - 1] + backward[starts[owners]]) / 2
    cuts = (
        (rows > starts[owners])
        & (np.diff(times, prepend=0) > 0)
        & (times < times[starts[1:][owners] - 1])
    )
    factors = np.exp((np.roll(forward, 1) + backward - whole)[cuts].clip(max=50))
    return steady, np.bincount(owners[cuts], factors, len(sizes))


class LastChange(NamedTuple):
    """By how many cells the latest segment has, and by task. All of them means no change."""

    probabilities: Array
    log_evidence: Array


class Segments:
    """`evidence[first, stop]` is each task's log evidence for those cells as one segment."""

    def __init__(self, prior: Mixture, observed: ep.Observations, times: Array) -> None:
        self.prior, self.observed, self.tasks = prior, observed, len(observed.starts) - 1
        self.owners = np.repeat(np.arange(self.tasks), np.diff(observed.starts))
        latest_first = np.lexsort((-times, self.owners))
        moments = np.cumsum(np.diff(times[latest_first], prepend=np.inf) != 0)
        ages = moments - moments[observed.starts[self.owners]]
        self.lengths = np.zeros(self.tasks, np.int64)
        self.lengths[self.owners] = ages + 1
        self.ends = np.searchsorted(AGES, self.lengths).clip(1)
        self.count = int(self.ends.max(initial=1))
        self.cells = np.empty(len(times), np.int64)
        self.cells[latest_first] = np.searchsorted(AGES, ages, "right") - 1
        places = (self.owners * self.count + self.cells)[latest_first]
        judged = latest_first[np.arange(len(times)) - places.searchsorted(places) < _ROWS_PER_CELL]
        judged = judged[np.lexsort((-np.arange(len(judged)), self.owners[judged]))]
        self.evidence = np.zeros((self.count + 1, self.count + 1, self.tasks))
        for stop in range(1, self.count + 1):
            self._weigh(stop, judged)

    def last_change(self, hazard: float) -> LastChange:
        """`hazard` is the chance of a change between one time and the next."""
        stops = np.arange(self.count + 1)[:, None]
        middles = np.minimum((AGES[stops] + AGES[stops + 1]) / 2, self.lengths)
        exposure = hazard * np.diff(middles, axis=0, prepend=0) * (stops > 0) * (stops < self.ends)
        with np.errstate(divide="ignore"):
            log_odds = np.where(stops == self.ends, 0, exposure + np.log(-np.expm1(-exposure)))
        # The log odds of a change at each age, times the evidence of everything before it.
        for first in range(self.count - 1, 0, -1):
            before = _log_sum((self.evidence[first] + log_odds)[first + 1 :])
            log_odds[first] += np.where(first < self.ends, before, 0)
        joint = self.evidence[0] + log_odds
        return LastChange(softmax(joint, axis=0), _log_sum(joint) - exposure.sum(axis=0))

    def current(self, last: LastChange) -> Array:
        """The chance that each row came after its task's last change."""
        return 1 - last.probabilities.cumsum(axis=0)[self.cells, self.owners]

    def posteriors(self, last: LastChange) -> Posteriors:
        """Each component's posteriors under the likely changes, merged by their moments."""
        probabilities = np.where(last.probabilities > _UNLIKELY, last.probabilities, 0)
        probabilities /= probabilities.sum(axis=0)
        found, log_evidence = [], last.log_evidence.copy()
        log_shares = np.full((len(probabilities), len(self.prior), self.tasks), -np.inf)
        for stop in np.flatnonzero(probabilities.any(axis=1)):
            tasks = np.flatnonzero(probabilities[stop])
            rows = np.flatnonzero((self.cells < stop) & (probabilities[stop, self.owners] > 0))
            each = self.prior.condition(self._taken(rows, tasks))
            found.append((stop, tasks, each))
            log_shares[stop][:, tasks] = np.log(probabilities[stop, tasks]) + each.log_joint
            log_shares[stop][:, tasks] -= each.log_evidence
            # Rows beyond a cell's limit have only now been counted.
            unjudged = each.log_evidence - self.evidence[0, stop, tasks]
            log_evidence[tasks] += probabilities[stop, tasks] * unjudged
        shares = softmax(log_shares, axis=0)
        means, covariances = [], []
        for k, prior_mean in enumerate(self.prior.means):
            mean = np.zeros((self.tasks, *prior_mean.shape))
            covariance = np.zeros((*mean.shape, mean.shape[-1]))
            for stop, tasks, each in found:
                mean[tasks] += shares[stop, k, tasks, None, None] * each.means[k]
            for stop, tasks, each in found:
                apart = each.means[k] - mean[tasks]
                around = each.covariances[k] + apart[..., None] * apart[..., None, :]
                covariance[tasks] += shares[stop, k, tasks, None, None, None] * around
            means.append(mean)
            covariances.append(covariance)
        return Posteriors(_log_sum(log_shares) + log_evidence, means, covariances)

    def _weigh(self, stop: int, oldest_first: Array) -> None:
        """One sweep forward in time predicts each row from those before, which gives every
        segment that starts here. Further sweeps refine the one that reaches the present.
        """
        tasks = np.flatnonzero(self.ends >= stop)
        rows = oldest_first[((self.cells < stop) & (self.ends >= stop)[self.owners])[oldest_first]]
        seen, places = self._taken(rows, tasks), self.cells[rows] * self.tasks + self.owners[rows]
        joint = np.empty((len(self.prior), stop, len(tasks)))
        log_weights, means, covariances = self.prior.components_for(seen)
        for k, start in enumerate(zip(means, covariances, strict=True)):
            first = ep.propagate(seen, *start, sites := ep.blank_sites(seen.features), sweeps=1)
            by_cell = np.bincount(places, first.row_evidence, stop * self.tasks).reshape(stop, -1)
            joint[k] = by_cell[::-1, tasks].cumsum(axis=0)[::-1]
            joint[k, 0] = ep.propagate(seen, *start, sites).log_evidence
        self.evidence[:stop, stop, tasks] = _log_sum(joint + log_weights[:, None])

    def _taken(self, rows: Array, tasks: Array) -> ep.Observations:
        sizes = np.bincount(self.owners[rows], minlength=self.tasks)[tasks]
        return self.observed.taken(rows, starts_of(sizes))
