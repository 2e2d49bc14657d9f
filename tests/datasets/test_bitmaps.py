import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from headstart import InputError
from headstart.datasets import make_bitmaps


def plain_accuracy(task, training):
    scores = []
    for seed in range(10):
        rows = make_bitmaps(n_source=1800, random_state=seed).query(f"task == '{task}'")
        X, y = rows[["x", "y"]].to_numpy(), rows["label"].to_numpy()
        model = KNeighborsClassifier(3).fit(X[:training], y[:training])
        scores.append(model.score(X[training:], y[training:]))
    return np.mean(scores)


@pytest.mark.parametrize(
    ("task", "training", "published"),
    [("T3", 200, 0.762), ("T0", 1000, 0.85), ("T1", 1000, 0.85), ("T2", 1000, 0.85)],
)
def test_plain_knn_matches_the_published_accuracy(task, training, published):
    accuracy = plain_accuracy(task, training)
    print(f"{task}: {accuracy:.3f}")
    assert accuracy == pytest.approx(published, abs=0.01)


def test_sources_agree_with_the_target_in_graded_order():
    pixels = make_bitmaps(4096, 4096).pivot(index=["x", "y"], columns="task", values="label")
    first, second, third = ((pixels[task] == pixels["T3"]).mean() for task in ("T0", "T1", "T2"))
    assert first > second > third > 0.5


def test_sources_share_their_inputs():
    table = make_bitmaps(50, 50)
    pixels = (64 * table["x"] + table["y"]).groupby(table["task"]).agg(frozenset)
    assert pixels["T0"] == pixels["T1"] == pixels["T2"] != pixels["T3"]


def test_sizes_and_seeds():
    table = make_bitmaps(30, 20)
    assert list(table) == ["task", "x", "y", "label"]
    assert table["task"].value_counts().to_dict() == {"T0": 30, "T1": 30, "T2": 30, "T3": 20}
    assert table.equals(make_bitmaps(30, 20))
    assert not table.equals(make_bitmaps(30, 20, random_state=1))


@pytest.mark.parametrize("bad", [{"n_source": 5000}, {"n_target": 1.5}, {"random_state": -1}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        make_bitmaps(**bad)
