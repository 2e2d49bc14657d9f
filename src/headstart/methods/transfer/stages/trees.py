"""Boosted trees on top of the other shared effects."""

from dataclasses import dataclass
from functools import cached_property

from headstart.compute import Array
from headstart.methods.transfer.boosting import Growth, boost
from headstart.methods.transfer.forest import Forest
from headstart.methods.transfer.marginal import MarginalLoss
from headstart.methods.transfer.stage import Stage
from headstart.methods.transfer.training import Training
from headstart.methods.transfer.tree_parts import Paths, paths_of, shapley_values
from headstart.records import Sizes, stored

_SETTINGS = {
    "num_leaves": 16,
    "learning_rate": 0.12,
    "lambda_l2": 5,
    "min_data_in_leaf": 15,
    "feature_fraction_bynode": 0.5,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
}


@dataclass(frozen=True)
class Trees(Stage):
    tag = "trees"
    title = "trees"

    forest: Forest = stored("forest")

    def check(self, sizes: Sizes) -> None:
        self.forest.require_shape(sizes["terms"], sizes["scores"])

    def score(self, values: Array, matrix: Array) -> Array:
        return self.forest.predict(matrix)

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        return slots, shapley_values(self._paths, matrix, self.forest.outputs)

    @cached_property
    def _paths(self) -> Paths:
        return paths_of(self.forest)


def learn(training: Training) -> None:
    if not training.can_bend:
        return
    sample, fit = training.sample, training.fit
    # Learned terms differ by fold, from which trees could work out a held-out fold's labels.
    plain = slice(len(sample.design) - len(sample.design.learned))
    boosted = boost(
        sample.matrix[:, plain] * sample.timeless[plain],
        sample.batch.owners,
        sample.folds,
        sample.scores,
        lambda fold: MarginalLoss(sample, fit.scores[fold], fit.own_variances),
        Growth(depth=6, rounds=min(500, max(50, 1600 // sample.scores)), settings=_SETTINGS),
        training.seed(),
        training.sources.n_jobs,
        training.may_average,
    )
    if boosted is not None:
        training.stages.append(Trees(boosted.forest))
        training.held_out = training.held_out + boosted.held_out
