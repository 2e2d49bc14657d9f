"""Saved models for numbers, items, tags, text, vectors, time, open columns and second columns.

All are simulated.

Run this file to save those that the current format lacks. Existing files are never rewritten.
"""

import numpy as np
import pandas as pd
from recipes import HERE

import headstart as hs
from headstart.storage.archive import FORMAT_VERSION

WORDS = np.array([f"{a}{b}{c}" for a in "bdgkm" for b in "aeiou" for c in "lnrs"])
LEVELS = ["none", "slight", "strong"]
OUTCOMES = {
    "classes": lambda score: score > 0,
    "choice": lambda score: (score.reshape(-1, 2) == score.reshape(-1, 2).max(1)[:, None]).ravel(),
    "normal": lambda score: score,
    "amount": lambda score: np.exp(score / 3),
    "count": lambda score: np.floor(np.exp(score / 3)),
    "share": lambda score: (score / 8 + 0.5).clip(0, 1),
    "levels": lambda score: pd.Categorical.from_codes((score > 0) + 1 * (score > 2), LEVELS, True),
    "rating": lambda score: np.rint(score / 2 + 3).clip(1, 5),
}


def diners(tasks, rows, seed, prefix, plain):
    """Rows and scores. A plain table has waves and drift, and the other has dishes and words."""
    world, rng = np.random.default_rng(7), np.random.default_rng(seed)
    owner, day = np.divmod(np.arange(tasks * rows), rows)
    price, hunger, noise = rng.normal(size=(3, len(owner))).round(2)
    X = pd.DataFrame({"diner": [f"{prefix}{task}" for task in owner], "day": day})
    X, taste = X.assign(price=price, hunger=hunger), rng.normal(size=tasks)[owner]
    if plain:
        walk = 0.4 * rng.normal(size=(tasks, rows)).cumsum(axis=1).ravel()
        return X, walk - price + 2 * np.sin(2 * hunger + 3 * taste) + 0.3 * noise
    dish, words = rng.integers(60, size=len(X)), rng.integers(100, size=(len(X), 6))
    X = X.drop(columns="day").assign(
        dish=[f"dish{number}" for number in dish],
        styles=rng.choice(["hot|sour", "hot", "sweet|sour", "raw|sweet|hot"], len(X)),
        review=[" ".join(each) for each in WORDS[words]],
        photo=list(rng.normal(size=(len(X), 4)).round(2)),
        served=[f"{hour}:30" for hour in rng.integers(10, 23, len(X))],
    )
    score = 3 * taste * world.normal(size=60)[dish] + world.normal(size=100)[words].sum(axis=1)
    return X, score - price + 0.3 * noise


def recipes():
    """Each model's name, which begins with its outcome and table, and the unfitted model."""
    shared = {"task": "diner", "random_state": 0}
    models = {
        "classes-rich": hs.TransferClassifier(**shared, open_columns=True),
        "normal-rich": hs.TransferRegressor(**shared, likelihood="normal", effort="medium"),
        "classes-plain": hs.TransferClassifier(**shared, order="day"),
        "normal-plain-target-only": hs.TargetOnlyRegressor(**shared),
        "normal-plain-pooled": hs.PooledRegressor(**shared),
    }
    models["levels-titles-classes"] = hs.TransferClassifier(**shared, effort="linear")
    models["levels-titles"] = hs.TransferRegressor(**shared, effort="linear")
    for name in "normal", "amount", "count", "rating", "share":
        order = "day" if name == "normal" else None
        models[f"{name}-plain"] = hs.TransferRegressor(**shared, likelihood=name, order=order)
    quick = shared | {"effort": "linear"}
    models["choice-second"] = hs.TransferClassifier(**quick, choice="menu")
    models["count-second-trials"] = hs.TransferRegressor(**quick, trials="seats")
    models["count-second-exposure"] = hs.TransferRegressor(**quick, exposure="seats")
    models["amount-second"] = hs.TransferRegressor(**quick, event="left", groups=["town"])
    return models


def table(name, *size):
    outcome, kind, *_ = name.split("-")
    X, score = diners(*size, plain=kind != "rich")
    if kind == "titles":
        words = np.random.default_rng(3).integers(30, size=(len(X), 2))
        X, score = X.assign(job=[" ".join(each) for each in WORDS[words]]), score + words[:, 0] % 2
    if kind == "second":
        X = X.assign(
            menu=(X.day // 2).astype(str) + "ab"[size[2] > 0],
            seats=40 + X.day,
            left=X.day % 3 > 0,
            town=X.diner.str[-1],
        )
        X = X if outcome == "choice" else X.drop(columns="menu")
    return X, OUTCOMES[outcome](np.asarray(score))


def replay(model, name):
    """Predictions for a source and a stranger, before and after both get labels."""
    X, y = table(name, 1, 8, 2, "")
    X = X.assign(tip=np.arange(8.0)) if getattr(model, "open_columns", False) else X
    query = pd.concat([X.assign(diner=task) for task in ("d0", "late")])

    def predict():
        if hasattr(model, "classes_"):
            return model.predict_proba(query)
        return np.column_stack([model.predict(query), model.predict_interval(query)])

    before = predict()
    model.adapt(query, np.tile(np.asarray(y), 2))
    return np.concatenate([before, predict()])


if __name__ == "__main__":
    for name, model in recipes().items():
        path = HERE / f"format{FORMAT_VERSION}" / "diners" / f"{name}.headstart"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            model.fit(*table(name, 50 if "rich" in name else 20, 30, 0, "d")).save(path)
            np.savetxt(path.with_suffix(".txt"), replay(model, name), "%.10f")
            print(path.name, getattr(model, "stages_", ""))
