"""The methods that headstart is compared with. None of them uses headstart's code.

Each peer is a `protocol.Method`: `PEERS[name](sources)` fits it, and calling the result with
labelled rows and queries adapts and predicts. `GPBOOST_PEERS` holds the four GPBoost set-ups.
"""

from collections.abc import Callable
from functools import partial

import gpboost
import numpy as np
import pandas as pd
from catboost import CatBoost, CatBoostClassifier
from protocol import Method, Predictor
from scipy import linalg, special
from sklearn.linear_model import LogisticRegression

MAX_INDICATORS = 40  # for each category, commonest levels first
MAX_RANDOM_SLOPES = 30
BOOSTING_ROUNDS = (5, 12, 25, 50, 100, 200, 400, 800)


def category_names(rows: pd.DataFrame) -> list[str]:
    return list(rows.drop(columns=["task", "y"]).select_dtypes(exclude=["number", "bool"]))


class Encoder:
    """Rows to a matrix: an intercept, then centred z-scores, blank flags and level indicators."""

    def __init__(self, sources: pd.DataFrame) -> None:
        self.levels = {
            name: list(sources[name].fillna("").value_counts().index[:MAX_INDICATORS])
            for name in category_names(sources)
        }
        numbers = sources.drop(columns=["task", "y", *self.levels]).astype(float)
        self.number_names = list(numbers)
        self.means = numbers.mean().to_numpy()
        self.deviations = numbers.std().replace(0, 1).to_numpy()
        self.often_blank = numbers.isna().mean().to_numpy() > 0.01
        self.column_means = self._uncentred(sources).mean(axis=0)

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        return np.insert(self._uncentred(rows) - self.column_means, 0, 1, axis=1)

    def _uncentred(self, rows: pd.DataFrame) -> np.ndarray:
        numbers = rows[self.number_names].to_numpy(float)
        z_scores = np.nan_to_num((numbers - self.means) / self.deviations).clip(-5, 5)
        indicators = [
            np.equal.outer(rows[name].fillna("").to_numpy(object), np.array(levels, object))
            for name, levels in self.levels.items()
        ]
        return np.column_stack([z_scores, np.isnan(numbers[:, self.often_blank]), *indicators])


class OneVersusRest:
    """Any number of classes, from a method that takes 0/1 labels and returns the chance of a 1."""

    def __init__(self, binary_method: Method, sources: pd.DataFrame) -> None:
        classes = np.unique(sources["y"])
        modelled = classes if len(classes) > 2 else classes[-1:]
        self.predictors = {c: binary_method(self._binarise(sources, c)) for c in modelled}

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        chances = [
            predict(self._binarise(labelled, label), query)
            for label, predict in self.predictors.items()
        ]
        if len(chances) == 1:
            chances.insert(0, 1 - chances[0])
        return np.transpose(chances / np.sum(chances, axis=0))

    @staticmethod
    def _binarise(rows: pd.DataFrame, label: object) -> pd.DataFrame:
        return rows.assign(y=rows["y"].eq(label).astype(float))


class TaskLogistic:
    """A logistic regression for each task, under independent normal priors on the weights.

    The priors are standard, or, after Marx et al., match the weights fitted to each source.
    """

    def __init__(self, sources: pd.DataFrame, learn_prior: bool) -> None:
        self.encode = Encoder(sources)
        width = 1 + len(self.encode.column_means)
        self.prior_mean, self.prior_variance = np.zeros(width), np.ones(width)
        if learn_prior:
            weights = list(self._weights_by_task(sources).values())
            self.prior_mean = np.mean(weights, axis=0)
            self.prior_variance = np.maximum(np.var(weights, axis=0, ddof=1), 1e-6)

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        by_task = self._weights_by_task(labelled)
        weights = np.array([by_task.get(task, self.prior_mean) for task in query["task"]])
        return special.expit(np.sum(self.encode(query) * weights, axis=1))

    def _weights_by_task(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        X, y = self.encode(rows), rows["y"].to_numpy()
        positions = rows.groupby("task").indices
        return {task: self._posterior_mode(X[own], y[own]) for task, own in positions.items()}

    def _posterior_mode(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        weights = self.prior_mean
        for _ in range(50):
            fitted = special.expit(X @ weights)
            slope = (y - fitted) @ X + (self.prior_mean - weights) / self.prior_variance
            curvature = X.T @ (X * (fitted - fitted**2)[:, None]) + np.diag(1 / self.prior_variance)
            newton_step = np.linalg.solve(curvature, slope)
            size = np.abs(newton_step).max()
            if size < 1e-7:
                break
            weights = weights + newton_step * min(1, 2 / size)  # full steps can overshoot
        return weights


class PooledLogistic:
    """One logistic regression on every row, blind to tasks."""

    def __init__(self, sources: pd.DataFrame) -> None:
        self.sources, self.encode = sources, Encoder(sources)

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        known = pd.concat([self.sources, labelled])
        regression = LogisticRegression(max_iter=500).fit(self.encode(known), known["y"])
        return regression.predict_proba(self.encode(query))


class TunedCatBoost:
    """CatBoost with the task as a category. It cannot adapt, so each episode trains it afresh."""

    booster: Callable[..., CatBoost] = CatBoostClassifier

    def __init__(self, sources: pd.DataFrame) -> None:
        self.sources = sources
        self.categories = ["task", *category_names(sources)]
        validating = np.random.RandomState(0).random_sample(len(sources)) < 0.2
        X, y = self._features(sources), sources["y"]
        candidates = []
        for depth in (3, 6):
            trial = self._untrained(depth, rounds=800).fit(
                X[~validating],
                y[~validating],
                eval_set=(X[validating], y[validating]),
                early_stopping_rounds=40,
            )
            (loss,) = trial.get_best_score()["validation"].values()
            candidates.append((loss, depth, trial.tree_count_))
        _, self.depth, self.rounds = min(candidates)

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        return self._refitted(labelled).predict_proba(self._features(query))

    def _refitted(self, labelled: pd.DataFrame) -> CatBoost:
        known = pd.concat([self.sources, labelled])
        return self._untrained(self.depth, self.rounds).fit(self._features(known), known["y"])

    def _features(self, rows: pd.DataFrame) -> pd.DataFrame:
        blank_as_level = dict.fromkeys(self.categories, "")  # CatBoost refuses blank categories
        return rows[self.sources.columns.drop("y")].fillna(blank_as_level)

    def _untrained(self, depth: int, rounds: int) -> CatBoost:
        return self.booster(
            depth=depth,
            iterations=rounds,
            learning_rate=0.08,
            cat_features=self.categories,
            thread_count=1,
            allow_writing_files=False,
            silent=True,
        )


class MixedModel:
    """GPBoost: a linear or boosted mean, a random intercept, and optionally random slopes.

    With neither trees nor slopes, each category too large for indicators gets a crossed random
    effect. Variances and the mean are fitted once; an episode only conditions on its labels.
    """

    def __init__(self, sources: pd.DataFrame, slopes: bool, trees: bool) -> None:
        self.sources, self.encode = sources, Encoder(sources)
        encoded, y = self.encode(sources), sources["y"].to_numpy()
        self.fixed_columns = _independent_columns(encoded)
        self.slope_columns = []
        if slopes:
            spread_within_tasks = pd.DataFrame(encoded).groupby(sources["task"].to_numpy()).std()
            varies = spread_within_tasks.mean() > 1e-9
            self.slope_columns = [c for c in self.fixed_columns if varies[c]][:MAX_RANDOM_SLOPES]
        self.groupings = ["task"]
        if not (trees or self.slope_columns):
            level_counts = sources[category_names(sources)].nunique()
            self.groupings += list(level_counts.index[level_counts > MAX_INDICATORS])

        self.mean_function, effects = self._fit(encoded[:, self.fixed_columns], y, trees)
        self.variances = np.ravel(effects.get_cov_pars())

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        known = self._known(labelled)
        prediction = random_effects(known[self.groupings], self._slope_data(known)).predict(
            y=known["y"].to_numpy(),
            offset=self._mean(known),
            cov_pars=self.variances,
            group_data_pred=query[self.groupings].to_numpy(str),
            group_rand_coef_data_pred=self._slope_data(query),
            offset_pred=self._mean(query),
        )
        return prediction["mu"]

    def _fit(self, X: np.ndarray, y: np.ndarray, trees: bool) -> tuple[Callable, gpboost.GPModel]:
        """The mean as a function of `X`, and the random effects about it."""
        effects = random_effects(self.sources[self.groupings], self._slope_data(self.sources))
        if not trees:
            effects.fit(y, X=X)
            return partial(np.inner, np.ravel(effects.get_coef())), effects
        mean_function = partial(tree_scores, _tuned_trees(self.sources[["task"]], X, y))
        effects.fit(y, offset=mean_function(X))
        return mean_function, effects

    def _known(self, labelled: pd.DataFrame) -> pd.DataFrame:
        # The sources matter only to crossed effects, but GPBoost also needs at least one row.
        needs_sources = len(self.groupings) > 1 or labelled.empty
        return pd.concat([self.sources, labelled]) if needs_sources else labelled

    def _mean(self, rows: pd.DataFrame) -> np.ndarray:
        return self.mean_function(self.encode(rows)[:, self.fixed_columns])

    def _slope_data(self, rows: pd.DataFrame) -> np.ndarray | None:
        return self.encode(rows)[:, self.slope_columns] if self.slope_columns else None


def _independent_columns(encoded: np.ndarray) -> list[int]:
    """The intercept and a full-rank set of the rest, since GPBoost's mean has no penalty."""
    triangle, pivots = linalg.qr(encoded[:, 1:], mode="r", pivoting=True)
    magnitudes = np.abs(triangle.diagonal())
    rank = np.count_nonzero(magnitudes > 1e-6 * magnitudes[0])
    return [0, *(np.sort(pivots[:rank]) + 1).tolist()]


def random_effects(
    groups: pd.DataFrame, slope_data: np.ndarray | None = None, likelihood: str = "bernoulli_logit"
) -> gpboost.GPModel:
    """An intercept for each column of `groups`, and slopes that vary with the first."""
    slope_owners = None if slope_data is None else [1] * slope_data.shape[1]
    return gpboost.GPModel(
        likelihood=likelihood,
        group_data=groups.to_numpy(str),
        group_rand_coef_data=slope_data,
        ind_effect_group_rand_coef=slope_owners,
        matrix_inversion_method="cholesky",
        num_parallel_threads=1,
    )


def _tuned_trees(tasks: pd.DataFrame, X: np.ndarray, y: np.ndarray) -> gpboost.Booster:
    """Boost beside a random intercept, for the number of rounds that best suits held-out tasks."""
    linear_model = random_effects(tasks)
    linear_model.fit(y, X=X)
    variance = np.ravel(linear_model.get_cov_pars())

    def train(chosen: np.ndarray, rounds: int) -> gpboost.Booster:
        intercepts = random_effects(tasks[chosen])
        intercepts.set_optim_params(params={"init_cov_pars": variance})
        parameters = {
            "max_depth": 4,
            "min_data_in_leaf": 20,
            "learning_rate": 0.5,
            "train_gp_model_cov_pars": False,
            "num_threads": 1,
            "verbose": -1,
        }
        rows = gpboost.Dataset(X[chosen], y[chosen])
        return gpboost.train(parameters, rows, num_boost_round=rounds, gp_model=intercepts)

    validating = pd.factorize(tasks["task"])[0] % 4 == 0
    trial = train(~validating, max(BOOSTING_ROUNDS))
    validator = random_effects(tasks[validating])
    losses = [
        validator.neg_log_likelihood(
            variance, y[validating], tree_scores(trial, X[validating], rounds)
        )
        for rounds in BOOSTING_ROUNDS
    ]
    return train(np.full(len(y), True), BOOSTING_ROUNDS[np.nanargmin(losses)])


def tree_scores(trees: gpboost.Booster, X: np.ndarray, rounds: int = -1) -> np.ndarray:
    return trees.predict(X, num_iteration=rounds, pred_latent=True, ignore_gp_model=True)


def _for_any_classes(binary_method: Callable[..., Predictor], **settings: bool) -> Method:
    return partial(OneVersusRest, partial(binary_method, **settings))


GPBOOST_PEERS: dict[str, Method] = {
    "gpboost_intercept": _for_any_classes(MixedModel, slopes=False, trees=False),
    "gpboost_slopes": _for_any_classes(MixedModel, slopes=True, trees=False),
    "gpboost_trees": _for_any_classes(MixedModel, slopes=False, trees=True),
    "gpboost_trees_slopes": _for_any_classes(MixedModel, slopes=True, trees=True),
}
PEERS: dict[str, Method] = {
    "target_only": _for_any_classes(TaskLogistic, learn_prior=False),
    "pooled": PooledLogistic,
    "learned_prior": _for_any_classes(TaskLogistic, learn_prior=True),
    "catboost": TunedCatBoost,
    **GPBOOST_PEERS,
}
