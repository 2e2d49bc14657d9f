"""How often `hs.evaluate` reaches the right verdict on simulated tables, and its intervals cover.

python benchmarks/verdicts.py
"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit

import headstart as hs

SEEDS = 10
# The size of the weights that tasks share, the size of their own, and the conclusions that fit.
WORLDS = {
    "identical": (1.0, 0.0, {"pool"}),
    "related": (1.0, 0.7, {"transfer"}),
    "unrelated": (0.0, 1.0, {"no-gain", "hurts"}),
}


def simulate(shared: float, own: float, tasks: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng, task = np.random.default_rng(seed), np.repeat(np.arange(tasks), 60)
    X = rng.normal(size=(len(task), 5))
    weights = shared * np.array([0, 1, -1, 1, -0.5, 0.5]) + own * rng.normal(size=(tasks, 6))
    y = rng.random(len(X)) < expit(weights[task, 0] + (X * weights[task, 1:]).sum(axis=1))
    return pd.DataFrame(X).assign(task=task), y


def target_only_curve(result: hs.Evaluation) -> pd.DataFrame:
    return result.curves.query("method == 'target-only' and shots > 0").reset_index()


if __name__ == "__main__":
    for name, (shared, own, right) in WORLDS.items():
        many = simulate(shared, own, 3000, SEEDS)
        large = hs.evaluate(*many, "task", methods="learned-prior", folds=2, draws=1)
        truth = target_only_curve(large)["log_loss"]
        conclusions, covered = Counter(), []
        for seed in range(SEEDS):
            result = hs.evaluate(*simulate(shared, own, 30, seed), "task", n_jobs=-1)
            conclusions[result.conclusion] += 1
            curve = target_only_curve(result)
            covered.append(truth.between(curve["log_loss_low"], curve["log_loss_high"]))
        hits = sum(conclusions[each] for each in right)
        print(f"{name}: {hits} of {SEEDS} right {dict(conclusions)}, cover {np.mean(covered):.0%}")
