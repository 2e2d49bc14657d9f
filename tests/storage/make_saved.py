"""Save a small model of each estimator that has none yet. Existing files are never rewritten."""

from pathlib import Path

import numpy as np
from discovery import estimators, title
from simulated import people

from headstart.storage.archive import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


def replay(model):
    """Predictions for a source, a task adapted before saving, one adapted now, and a stranger."""
    X, y = people(1, 4, seed=2)
    model.adapt(X.assign(person="late"), y)
    tasks = ["p0", "early0", "late", "stranger"]
    return np.concatenate([model.predict_proba(X.assign(person=task)) for task in tasks])


if __name__ == "__main__":
    for estimator in estimators("person"):
        path = SAVED / f"v{FORMAT_VERSION}-{title(estimator)}.headstart"
        if not path.exists():
            estimator.fit(*people(8, 20)).adapt(*people(1, 4, seed=1, prefix="early")).save(path)
            np.savetxt(path.with_suffix(".txt"), replay(estimator), "%.10f")
