"""A valid zip with wrong content gives a result or an InputError, and nothing else."""

import json
import zipfile

import numpy as np
import pytest
from damage import survive
from recipes import HERE, shoppers

import headstart as hs
from headstart.storage import archive
from headstart.storage.archive import read_archive, write_archive

MODELS = sorted(HERE.glob("format1/*.headstart"))
QUERY = shoppers(2, 3, 2, 0, "p")[0].assign(person=["stranger", "p0", "p1"] * 2)


def answers(model, X):
    assert len(model.predict(X)) == len(X)
    return model.predict_proba(X)


def seeds(saved, count):
    """Each model has seeds of its own, and the transfer model's many parts get more."""
    first = 1000 * MODELS.index(saved)
    return range(first, first + count * (2 if saved.stem.startswith("transfer") else 1))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("saved", MODELS, ids=lambda path: path.stem)
def test_the_current_format(saved, tmp_path):
    model, (X, y) = hs.load(saved), shoppers(2, 8, 2, 3, "p")
    if "unguarded" in saved.stem or "learned-prior" in saved.stem:
        model.refresh()  # which adds the terms for new levels
    X = X.assign(item="new", size="huge")
    model.adapt(X, y, sample_weight=1 + X.member).save(tmp_path / "model")
    survive(read_archive(tmp_path / "model"), tmp_path / "model", seeds(saved, 30), QUERY, answers)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("saved", MODELS, ids=lambda path: path.stem)
def test_format_1(saved, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "migrate", lambda content, _: content)
        content = read_archive(saved)
    monkeypatch.setattr(archive, "FORMAT_VERSION", 1)
    survive(content, tmp_path / "model", seeds(saved, 15), QUERY, answers)


def test_an_array_cannot_be_used_twice(tmp_path):
    write_archive(tmp_path / "one", {"a": np.zeros(3)}, "test")
    with zipfile.ZipFile(tmp_path / "one") as one, zipfile.ZipFile(tmp_path / "two", "w") as two:
        manifest = json.loads(one.read("model.json"))
        manifest["content"]["b"] = manifest["content"]["a"]
        two.writestr("model.json", json.dumps(manifest))
        two.writestr("arrays/0.npy", one.read("arrays/0.npy"))
    with pytest.raises(hs.InputError, match="damaged"):
        read_archive(tmp_path / "two")
