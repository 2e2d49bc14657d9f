"""Small simulated models that together use every method and stage, and how to replay them.

Run this file to save those that the current format lacks. Existing files are never rewritten.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

import headstart as hs
from headstart.storage.archive import FORMAT_VERSION

HERE = Path(__file__).parent
SIZES = ["small", "medium", "large"]


def shoppers(tasks, rows, classes, seed, prefix):
    """Two camps of people with local habits, and a column of every kind."""
    world, rng = np.random.default_rng(7), np.random.default_rng(seed)
    owner = np.repeat(np.arange(tasks), rows)
    a, b, c = rng.normal(size=(3, len(owner))).round(2)
    item, size = rng.integers(55, size=len(owner)), rng.integers(3, size=len(owner))
    habit = rng.normal(size=(tasks, 55, classes))[owner, item % 5]
    terms = np.column_stack([a * b, abs(c) < 0.3, np.where(owner % 2, a, -a), size - 1])
    scores = terms @ (np.array([2, 3, 6, 0.5])[:, None] * np.linspace(-0.5, 0.5, classes))
    scores += 0.5 * world.normal(size=(55, classes))[item] + 1.5 * habit
    chosen = (rng.random((len(owner), 1)) > softmax(scores, axis=1).cumsum(axis=1)).sum(axis=1)
    X = pd.DataFrame(
        {
            "person": [f"{prefix}{task}" for task in owner],
            "visit": np.tile(np.arange(rows), tasks),
            "a": a,
            "b": b,
            "c": np.where(rng.random(len(owner)) < 0.05, np.nan, c),
            "aisle": item % 5 * 10.0,
            "item": [f"item{number}" for number in item],
            "size": pd.Categorical.from_codes(size, SIZES, ordered=True),
            "member": rng.random(len(owner)) < 0.4,
            "when": pd.Timestamp("2025-01-01") + pd.to_timedelta(item * 7 + size, "h"),
            "country": "same",
        }
    )
    return X, pd.Series(np.array(["no", "yes", "later"])[chosen], name="buys")


def recipes():
    """Each model's name, the unfitted model, and its sources' tasks and rows."""
    shared = {"task": "person", "key": "visit", "random_state": 0}
    few = {**shared, "column_types": {"item": "ignore", "when": "ignore"}}
    camps = {
        **shared,
        "column_types": dict.fromkeys(["b", "c", "item", "when", "member"], "ignore"),
    }
    models = {
        "transfer": (hs.TransferClassifier(**shared), 60, 50),
        "transfer-camps": (hs.TransferClassifier(**camps), 90, 60),
        "transfer-unguarded": (hs.TransferClassifier(**shared, effort="linear", guard=0), 6, 20),
        "learned-prior": (hs.LearnedPriorLogistic(**shared), 6, 20),
        "naive-bayes": (hs.HierarchicalNaiveBayes(**few, clustered=True, chains=1, draws=8), 8, 99),
        "knn": (hs.VirtualInstanceKNN(**few, max_weight=3.0, structural=0.5), 6, 20),
    }
    for model in ("logistic", "naive-bayes", "knn"):
        models[f"target-only-{model}"] = hs.TargetOnly(**few, model=model), 4, 20
        models[f"pooled-{model}"] = hs.Pooled(**few, model=model), 10, 50
    return models


def replay(model):
    """Predictions for a source, a task adapted before saving and a stranger, then after adapt."""
    X, y = shoppers(1, 6, len(model.classes_), 2, "")
    X.loc[0, "item"] = "never met"
    query = pd.concat([X.assign(person=task) for task in ("p0", "early0", "late")])
    before = model.predict_proba(query)
    model.adapt(X.assign(person="late"), y).adapt(X[:3].assign(person="early0"), y[:3])
    return np.concatenate([before, model.predict_proba(query)])


if __name__ == "__main__":
    for classes in (2, 3):
        for name, (model, tasks, rows) in recipes().items():
            path = HERE / f"format{FORMAT_VERSION}" / f"{name}-{classes}.headstart"
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                model.fit(*shoppers(tasks, rows, classes, 0, "p"))
                model.adapt(*shoppers(1, 8, classes, 1, "early")).save(path)
                np.savetxt(path.with_suffix(".txt"), replay(model), "%.10f")
                print(path.name, getattr(model, "stages_", getattr(model, "n_groups_", "")))
