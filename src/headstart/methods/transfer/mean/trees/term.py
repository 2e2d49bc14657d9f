"""Boosted trees on top of the other shared effects."""

from dataclasses import dataclass, replace
from functools import cached_property

from headstart.compute import Array
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.trees.boosting import Growth, boost
from headstart.methods.transfer.mean.trees.forest import Forest
from headstart.methods.transfer.mean.trees.shapley import Paths, paths_of, shapley_values
from headstart.methods.transfer.model.parts import MeanTerm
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
class Trees(MeanTerm):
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


def learn(training: Training) -> Training:
    if not training.allows_curves:
        return training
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
    )
    if boosted is None:
        return training
    mean = [*training.mean, Trees(boosted.forest)]
    return replace(training, mean=mean, held_out=training.held_out + boosted.held_out)
