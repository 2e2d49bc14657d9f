import numpy as np
import pandas as pd
import pytest
from simulated import people

import headstart as hs
from headstart.encoding.cells.limits import MAX_CLASSES, MAX_COLUMNS
from headstart.methods.transfer.size import check_size


def test_too_many_columns():
    with pytest.raises(hs.InputError, match="10,001 columns"):
        hs.TargetOnly(None).fit(np.zeros((2, MAX_COLUMNS + 1)), [0, 1])


def test_too_many_classes_at_fit_and_at_adapt():
    X, y = pd.DataFrame({"x": np.sin(range(MAX_CLASSES + 1))}), np.arange(MAX_CLASSES + 1)
    model = hs.TargetOnly(None, model="knn").fit(X[:10], y[:10])
    for call in (model.fit, model.adapt):
        with pytest.raises(hs.InputError, match="1,001 classes"):
            call(X, y)
    assert len(model.classes_) == 10


def test_too_wide_once_encoded():
    X = pd.DataFrame({f"c{number}": ["a", "b"] for number in range(401)})
    levels = dict.fromkeys(X, range(50))
    with pytest.raises(hs.InputError, match="20,050 encoded columns"):
        hs.TargetOnly(None, categories=levels).fit(X, [0, 1])


def test_the_transfer_model_bounds_classes_times_width_squared():
    check_size(10_000, 300, 30)
    check_size(200, 9000, 1)
    X = np.random.default_rng(0).normal(size=(3000, 5))
    with pytest.raises(hs.InputError, match=r"300 classes .* limit is 4 GB"):
        hs.TransferClassifier(None, classes=range(300)).fit(X, np.arange(3000) % 300)


def test_unseen_counts_new_tasks_and_categories():
    X, y = people(3)
    model = hs.TargetOnly("person").fit(X, y)
    assert model.unseen(X).empty
    new = X[:3].assign(person=["p0", "new", "new"], colour=["mauve", None, "red"])
    assert model.unseen(new).to_dict() == {"person": 2, "colour": 1}
