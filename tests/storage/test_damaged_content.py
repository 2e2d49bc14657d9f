"""A valid zip with wrong content gives a result or an InputError, and nothing else."""

import copy
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from make_saved import SAVED
from simulated import people

import headstart as hs
from headstart.storage.archive import read_archive, write_archive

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


def survive(content, path, trials=100):
    X, _ = people(2, 3)
    X.loc[X.index[0], "person"] = "stranger"
    for seed in range(trials):
        changed = copy.deepcopy(content)
        key = damage(changed, np.random.default_rng(seed))
        write_archive(path, changed, "test")
        try:
            with suppress(hs.InputError):
                assert len(hs.load(path).predict(X)) == len(X)
        except Exception as error:
            error.add_note(f"seed {seed} changed {key!r}")
            raise


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("saved", sorted(SAVED.glob("*.headstart")), ids=lambda path: path.stem)
def test_saved_files(saved, tmp_path):
    survive(read_archive(saved), tmp_path / "model")


@pytest.mark.filterwarnings("ignore")
def test_the_optional_stages_of_the_transfer_model(tmp_path):
    content = read_archive(SAVED / "v1-TransferClassifier.headstart")
    prior, width = content["prior"], 7

    def forest():
        splits = {"columns": np.ones((2, 3), np.int32), "thresholds": np.zeros((2, 3))}
        return {**splits, "leaves": np.ones((2, 4)), "outputs": 1}

    smooth = {"scales": np.ones(width), "centres": np.zeros((1, width))}
    prior["shared"] |= {
        "weights": np.full((1, width + 2), 0.1),
        "levels": [{"slot": 0, "effects": np.ones((3, 1))}],
        "expansion": {"pairs": np.array([[1], [4]]), **smooth},
        "forest": forest(),
    }
    near = {"terms": np.arange(width), "scale": 1.0, "level_slots": np.array([0])}
    prior["correction"] = {
        "neighbourhood": near,
        "weights": np.full(19, 0.01),
        "forest": forest(),
        "most_labels": 32,
    }
    write_archive(path := tmp_path / "model", content, "test")
    assert np.isfinite(hs.load(path).predict_proba(people(2, 3)[0])).all()
    survive(content, path, 250)


def test_an_array_cannot_be_used_twice(tmp_path):
    write_archive(tmp_path / "one", {"a": np.zeros(3)}, "test")
    with zipfile.ZipFile(tmp_path / "one") as one, zipfile.ZipFile(tmp_path / "two", "w") as two:
        manifest = json.loads(one.read("model.json"))
        manifest["content"]["b"] = manifest["content"]["a"]
        two.writestr("model.json", json.dumps(manifest))
        two.writestr("arrays/0.npy", one.read("arrays/0.npy"))
    with pytest.raises(hs.InputError, match="damaged"):
        read_archive(tmp_path / "two")
