"""How often `refresh` refuses a prior that it should take. All tables are simulated.

python benchmarks/refreshing.py [TABLES]

Each model gains labels from new and known tasks. In half of the tables the world has changed.
At most 1 refresh in 100 may be refused.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import headstart as hs

MOST_REFUSED = 0.01


def refused(seed: int, changed: bool) -> bool:
    rng = np.random.default_rng(seed)
    kind = [hs.TransferClassifier, hs.TransferRegressor, hs.LearnedPriorLogistic][seed % 3]
    levels, slopes = rng.normal(0, rng.uniform(0.1, 1.5), 300), rng.normal(0, 0.7, 3)

    def rows(tasks: np.ndarray, each: int, slopes: np.ndarray, shift: float = 0.0):
        owners = tasks.repeat(each)
        X = pd.DataFrame(rng.normal(size=(len(owners), 3)), columns=list("abc"))
        score = shift + X @ slopes + X.a * X.b / 2 + levels[owners] + rng.logistic(size=len(X))
        return X.assign(task=owners), score if kind is hs.TransferRegressor else score > 0

    model = kind("task", random_state=seed)
    if kind is not hs.LearnedPriorLogistic:
        model.set_params(effort=str(rng.choice(["linear", "medium", "full"])))
    model.fit(*rows(np.arange(rng.integers(10, 40)), rng.integers(5, 20), slopes))
    later = (slopes * rng.choice([-1, 0, 2], 3), rng.normal()) if changed else (slopes,)
    model.adapt(*rows(np.arange(rng.integers(12, 100)) + 5, rng.integers(1, 10), *later))
    try:
        model.refresh()
    except hs.InputError as error:
        print(f"seed {seed}: {error}")
        return True
    return False


if __name__ == "__main__":
    warnings.simplefilter("ignore", hs.DataWarning)
    tables = int(sys.argv[1]) if sys.argv[1:] else 300
    count = sum(refused(seed, changed=seed % 2 == 1) for seed in range(tables))
    print(f"{count} of {tables} refreshes were refused.")
    sys.exit(int(count > MOST_REFUSED * tables))
