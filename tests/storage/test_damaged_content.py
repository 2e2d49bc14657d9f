"""A valid zip with wrong content gives a result or an InputError, and nothing else."""

import copy
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from recipes import HERE, shoppers

import headstart as hs
from headstart.storage import archive
from headstart.storage.archive import read_archive, write_archive

MODELS = sorted(HERE.glob("format1/*.headstart"))
ODD_VALUES = [None, True, -1, 0, 1, 7, 10**12, 10**30, 0.5, np.nan, np.inf, "", "category", [], {}]


def places(node):
    """Each container in the tree, with each of its keys."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def pick(options, rng):
    return options[rng.integers(len(options))]


def damaged_array(array, rng):
    options = [array[:0], array[:-1], array[::-1], array[None], array.T, array[..., :-1]]
    options += [np.concatenate([array, array]), np.zeros_like(array), np.array(1.0)]
    if array.dtype != object:
        options += [array.astype(kind) for kind in (bool, np.float16, np.int8, np.uint64, ">f8")]
    if not array.size or rng.random() < 0.5:
        return pick(options, rng)
    odd = [-2, -1, 0, 5, 10**9] + [np.nan, np.inf, 1e300] * (array.dtype.kind == "f")
    array.flat[rng.integers(array.size)] = np.array(pick(odd, rng)).astype(array.dtype)
    return array


def damage(content, rng):
    everywhere = list(places(content))
    arrays = [(node, key) for node, key in everywhere if isinstance(node[key], np.ndarray)]
    if rng.random() < 0.6:
        node, key = pick(arrays, rng)
        with np.errstate(all="ignore"):
            node[key] = damaged_array(node[key], rng)
        return key
    node, key = pick(everywhere, rng)
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = pick(ODD_VALUES, rng)
    return key


def survive(content, path, trials):
    X = shoppers(2, 3, 2, 0, "p")[0].assign(person=["stranger", "p0", "p1"] * 2)
    write_archive(path, content, "test")
    assert np.isfinite(hs.load(path).predict_proba(X)).all()
    for seed in trials:
        changed = copy.deepcopy(content)
        key = damage(changed, np.random.default_rng(seed))
        write_archive(path, changed, "test")
        try:
            with suppress(hs.InputError):
                assert len(hs.load(path).predict(X)) == len(X)
        except Exception as error:
            error.add_note(f"seed {seed} changed {key!r}")
            raise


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
    survive(read_archive(tmp_path / "model"), tmp_path / "model", seeds(saved, 30))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("saved", MODELS, ids=lambda path: path.stem)
def test_format_1(saved, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "migrate", lambda content, _: content)
        content = read_archive(saved)
    monkeypatch.setattr(archive, "FORMAT_VERSION", 1)
    survive(content, tmp_path / "model", seeds(saved, 15))


def test_an_array_cannot_be_used_twice(tmp_path):
    write_archive(tmp_path / "one", {"a": np.zeros(3)}, "test")
    with zipfile.ZipFile(tmp_path / "one") as one, zipfile.ZipFile(tmp_path / "two", "w") as two:
        manifest = json.loads(one.read("model.json"))
        manifest["content"]["b"] = manifest["content"]["a"]
        two.writestr("model.json", json.dumps(manifest))
        two.writestr("arrays/0.npy", one.read("arrays/0.npy"))
    with pytest.raises(hs.InputError, match="damaged"):
        read_archive(tmp_path / "two")
