"""The peers for numbers. Each predicts a normal on the scale that suits the labels."""

from collections.abc import Callable
from functools import partial

import gpboost
import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from peers import BOOSTING_ROUNDS, MixedModel, TunedCatBoost, random_effects, tree_scores
from protocol import LEVELS, Method, Predictor
from scipy.special import ndtri

MOST_RATING_LEVELS = 21
TUNING_FOLDS = 4

normal_effects = partial(random_effects, likelihood="gaussian")


class OnSuitableScale:
    """Quantiles, from a method that predicts a mean and a variance for standardised labels.

    It does what a careful user would: skewed amounts are logged, answers are kept in range, and
    they are rounded if the labels are whole numbers.
    """

    def __init__(self, method: Method, sources: pd.DataFrame) -> None:
        y = sources["y"]
        self.shift = y[y > 0].min() if y.min() >= 0 and y.skew() > 1 else None
        self.centre, self.spread = self._warp(y).agg(["mean", "std"])
        self.range = 0 if y.min() >= 0 else -np.inf, np.inf
        if y.nunique() <= MOST_RATING_LEVELS:
            self.range = y.min(), y.max()
        self.whole = (y % 1 == 0).all()
        self.predict = method(self._standardise(sources))

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        mean, variance = np.hsplit(self.predict(self._standardise(labelled), query), 2)
        warped = self.centre + self.spread * (mean + np.sqrt(variance) * ndtri(LEVELS))
        quantiles = warped if self.shift is None else np.exp(warped) - self.shift
        return np.clip(quantiles.round() if self.whole else quantiles, *self.range)

    def _warp(self, y: pd.Series) -> pd.Series:
        return y if self.shift is None else np.log(y.clip(lower=0) + self.shift)

    def _standardise(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(y=(self._warp(rows["y"]) - self.centre) / self.spread)


class NormalCatBoost(TunedCatBoost):
    """It learns each row's variance as well as its mean."""

    booster = staticmethod(partial(CatBoostRegressor, loss_function="RMSEWithUncertainty"))

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        return self._refitted(labelled).predict(self._features(query))


class NormalMixedModel(MixedModel):
    """Beside trees, variances are fitted to held-out residuals, since trees flatter their own."""

    def __call__(
        self, labelled: pd.DataFrame, query: pd.DataFrame, variance: bool = True
    ) -> np.ndarray:
        known = self._known(labelled)
        own = normal_effects(known[self.groupings], self._slope_data(known)).predict(
            y=known["y"].to_numpy() - self._mean(known),
            cov_pars=self.variances,
            group_data_pred=query[self.groupings].to_numpy(str),
            group_rand_coef_data_pred=self._slope_data(query),
            predict_var=variance,
        )
        mean = self._mean(query) + own["mu"]
        return np.column_stack([mean, own["var"]]) if variance else mean

    def _fit(self, X: np.ndarray, y: np.ndarray, trees: bool) -> tuple[Callable, gpboost.GPModel]:
        effects = normal_effects(self.sources[self.groupings], self._slope_data(self.sources))
        if not trees:
            effects.fit(y, X=X)
            return partial(np.inner, np.ravel(effects.get_coef())), effects
        booster, held_out = _cross_validated_trees(self.sources[["task"]], X, y)
        effects.fit(y - held_out)
        return partial(tree_scores, booster), effects


def _cross_validated_trees(
    tasks: pd.DataFrame, X: np.ndarray, y: np.ndarray
) -> tuple[gpboost.Booster, np.ndarray]:
    """Trees beside a random intercept, and each row's score from trees that never met its task."""
    linear_model = normal_effects(tasks)
    linear_model.fit(y, X=X)
    variances = np.ravel(linear_model.get_cov_pars())

    def train(chosen: np.ndarray, rounds: int) -> gpboost.Booster:
        intercepts = normal_effects(tasks[chosen])
        intercepts.set_optim_params(params={"init_cov_pars": variances})
        parameters = {
            "max_depth": 4,
            "min_data_in_leaf": 20,
            "learning_rate": 0.08 * variances[0],  # GPBoost divides its gradients by the noise
            "train_gp_model_cov_pars": False,
            "num_threads": 1,
            "verbose": -1,
        }
        rows = gpboost.Dataset(X[chosen], y[chosen])
        return gpboost.train(parameters, rows, num_boost_round=rounds, gp_model=intercepts)

    folds = pd.factorize(tasks["task"])[0] % TUNING_FOLDS
    held_out = np.empty((len(BOOSTING_ROUNDS), len(y)))
    for fold in np.unique(folds):
        trial, unseen = train(folds != fold, max(BOOSTING_ROUNDS)), folds == fold
        held_out[:, unseen] = [tree_scores(trial, X[unseen], n) for n in BOOSTING_ROUNDS]
    validator = normal_effects(tasks)
    best = np.nanargmin([validator.neg_log_likelihood(variances, y - each) for each in held_out])
    return train(np.full(len(y), True), BOOSTING_ROUNDS[best]), held_out[best]


def _for_any_scale(method: Callable[..., Predictor], **settings: bool) -> Method:
    return partial(OnSuitableScale, partial(method, **settings))


NUMBER_PEERS: dict[str, Method] = {
    "catboost": _for_any_scale(NormalCatBoost),
    "gpboost_intercept": _for_any_scale(NormalMixedModel, slopes=False, trees=False),
    "gpboost_slopes": _for_any_scale(NormalMixedModel, slopes=True, trees=False),
    "gpboost_trees": _for_any_scale(NormalMixedModel, slopes=False, trees=True),
    "gpboost_trees_slopes": _for_any_scale(NormalMixedModel, slopes=True, trees=True),
}
