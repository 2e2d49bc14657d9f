"""The simple model: a ridge or logistic regression, plus shrunken task means of its residuals."""

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sweep_tables import MOST_SHOTS, Fold, Split

PENALTIES = 10.0 ** np.arange(-3, 5)
SHRINKAGES = np.r_[np.geomspace(0.01, 300, 19), np.inf]


def encode(X: pd.DataFrame, source: np.ndarray) -> np.ndarray:
    numbers, words = X.select_dtypes("number"), X.select_dtypes(exclude="number")
    parts = []
    if numbers.shape[1]:
        values = numbers.to_numpy(float, na_value=np.nan)
        imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
        values = imputer.fit(values[source]).transform(values)
        parts.append(StandardScaler().fit(values[source]).transform(values))
    if words.shape[1]:
        values = words.to_numpy(object).astype(str)
        encoder = OneHotEncoder(handle_unknown="ignore", max_categories=100, sparse_output=False)
        parts.append(encoder.fit(values[source]).transform(values))
    return np.hstack(parts)


def pooled(Z: np.ndarray, y: np.ndarray, queries: np.ndarray, classes: int, penalty: float):
    """Predictions that ignore the task: a column of means, or class probabilities."""
    if not classes:
        return Ridge(penalty).fit(Z, y).predict(queries)[:, None]
    chances, present = np.zeros((len(queries), classes)), np.unique(y)
    chances[:, present] = 1
    if len(present) > 1:
        model = LogisticRegression(C=1 / penalty, max_iter=300).fit(Z, y)
        chances[:, present] = model.predict_proba(queries)
    # Half a row of each class, so that one the sources lack is not impossible.
    return (len(y) * chances + 0.5) / (len(y) + classes / 2)


def loss(predictions: np.ndarray, y: np.ndarray, classes: int) -> float:
    """The log loss, or the RMSE."""
    if classes:
        return -np.log(predictions[np.arange(len(y)), y].clip(1e-300)).mean()
    return np.sqrt(np.mean((predictions[:, 0] - y) ** 2))


def evidence(predictions: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """Each row's residual and its weight, shaped (rows, 2, scores)."""
    if classes:
        return np.stack([np.eye(classes)[y] - predictions, predictions * (1 - predictions)], axis=1)
    return np.stack([y[:, None] - predictions, np.ones_like(predictions)], axis=1)


def shifted(predictions: np.ndarray, sums: np.ndarray, shrinkage: float, classes: int):
    """For classes the shrunken mean moves the log odds, as one Newton step would."""
    shift = sums[:, 0] / (sums[:, 1] + shrinkage)
    return softmax(np.log(predictions) + shift, axis=1) if classes else predictions + shift


def tune(Z: np.ndarray, y: np.ndarray, owners: np.ndarray, classes: int) -> tuple[float, float]:
    """The penalty and shrinkage that do best when sources are held out and replayed as new."""
    order = np.argsort(owners, kind="stable")
    Z, y, owners, rows = Z[order], y[order], owners[order], np.arange(len(y))
    # Each row is shown up to 8 of the rows before it in its task.
    first = np.maximum(np.searchsorted(owners, owners), rows - rows % (MOST_SHOTS + 1))
    folds = list(GroupKFold(min(5, len(np.unique(owners)))).split(Z, y, owners))
    losses = {}
    for penalty in PENALTIES:
        held_out = np.empty((len(y), max(classes, 1)))
        for train, test in folds:
            held_out[test] = pooled(Z[train], y[train], Z[test], classes, penalty)
        each = evidence(held_out, y, classes)
        before = each.cumsum(axis=0) - each
        for shrinkage in SHRINKAGES:
            predictions = shifted(held_out, before - before[first], shrinkage, classes)
            losses[penalty, shrinkage] = loss(predictions, y, classes)
    return min(losses, key=losses.get)


def predict_simply(split: Split, fold: Fold) -> np.ndarray:
    """For the fold's test rows: a column of means, or class probabilities."""
    y, classes, source = split.y, split.classes, fold.source
    Z, owners = (
        encode(split.X.drop(columns=split.task), source),
        pd.factorize(split.X[split.task])[0],
    )
    penalty, shrinkage = tune(Z[source], y[source], owners[source], classes)
    predictions = pooled(Z[source], y[source], Z, classes, penalty)
    sums = np.zeros((owners.max() + 1, 2, predictions.shape[1]))
    np.add.at(sums, owners[fold.shown], evidence(predictions, y, classes)[fold.shown])
    return shifted(predictions, sums[owners], shrinkage, classes)[fold.test]
