"""Fit each method on 200 simulated rows of 9,000 columns, with memory capped at 5 GB (Unix only).

python benchmarks/wide.py
"""

import resource
import time

import numpy as np
import pandas as pd

import headstart as hs
from headstart.methods.registry import METHODS, estimator_class

ROWS, COLUMNS, CAP = 200, 9000, 5 * 10**9


def main() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    rng = np.random.default_rng(0)
    cause, columns = rng.normal(size=2 * ROWS), rng.normal(size=(2 * ROWS, COLUMNS))
    columns[:, : COLUMNS // 10] += cause[:, None]
    X = pd.DataFrame(columns).add_prefix("c").assign(task=np.arange(2 * ROWS) // 20)
    for method in METHODS:
        start = time.process_time()
        try:
            model = estimator_class(method)("task", random_state=0).fit(X[:ROWS], cause[:ROWS] > 0)
            result = f"accuracy {model.score(X[ROWS:], cause[ROWS:] > 0):.2f} on new tasks"
        except hs.InputError as error:
            result = f"refused: {error}"
        print(f"{method}: {time.process_time() - start:.0f} s, {result}", flush=True)


if __name__ == "__main__":
    main()
