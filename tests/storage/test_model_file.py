import errno
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import people

import headstart as hs
from headstart.storage.archive import FORMAT_VERSION, read_archive, write_archive

SAVED = sorted((Path(__file__).parent / "saved").glob("*.headstart"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_format_1_files_without_a_key_predict_as_recorded(path):
    """For a source, a task adapted before saving, one adapted now, and a stranger."""
    X, y = people(1, 4, seed=2)
    model, tasks = (
        hs.load(path).adapt(X.assign(person="late"), y),
        ["p0", "early0", "late", "other"],
    )
    predicted = np.concatenate([model.predict_proba(X.assign(person=task)) for task in tasks])
    assert_allclose(predicted, np.loadtxt(path.with_suffix(".txt")), atol=1e-5)


@pytest.fixture
def path(tmp_path):
    hs.LearnedPriorLogistic("person").fit(*people(3)).save(tmp_path / "model")
    return tmp_path / "model"


def test_settings_survive(tmp_path):
    settings = {
        "column_types": {1: "number"},
        "classes": ("no", "yes"),
        "prior_mean": {"price": 0.1},
    }
    model = hs.LearnedPriorLogistic(0, **settings).fit(*people(3))
    model.save(tmp_path / "model")
    assert hs.load(tmp_path / "model").get_params() == model.get_params()


def test_arrays_keep_their_layout(tmp_path):
    array = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    write_archive(tmp_path / "file", {"nested": [array]}, "0")
    assert_array_equal(read_archive(tmp_path / "file")["nested"][0], array)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        hs.load(path).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_newer_file(path):
    manifest = {"format": "headstart", "version": FORMAT_VERSION + 1, "release": "9.0"}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(manifest))
    with pytest.raises(hs.InputError, match=r"newer release.*9\.0"):
        hs.load(path)


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_truncated_file(path, kept):
    data = path.read_bytes()
    path.write_bytes(data[: int(kept * len(data))])
    with pytest.raises(hs.InputError, match="damaged"):
        hs.load(path)


def test_a_changed_byte_is_harmless_or_noticed(path):
    data, X, rng = path.read_bytes(), people(2)[0], np.random.default_rng(0)
    expected = hs.load(path).predict_proba(X)
    for position in rng.integers(len(data), size=300):
        changed = bytearray(data)
        changed[position] ^= rng.integers(1, 256)
        path.write_bytes(changed)
        try:
            model = hs.load(path)
        except hs.InputError:
            continue
        assert_array_equal(model.predict_proba(X), expected)
