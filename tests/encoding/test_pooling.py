import json
from types import SimpleNamespace

import numpy as np
import pytest

import headstart as hs
from headstart.encoding.text.sentence_model import SentenceModel

TOKENS = np.array([[[1.0, 0], [0, 4], [2, 1]]])


@pytest.fixture
def pooled(tmp_path, monkeypatch):
    """The vector of one text, from a network that gives `TOKENS`."""
    network = SimpleNamespace(get_inputs=list, run=lambda *_: [TOKENS])
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *_, **__: network)
    words = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": words}))
    (tmp_path / "model.onnx").touch()
    (tmp_path / "1_Pooling").mkdir()

    def run(settings):
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(settings))
        return SentenceModel(str(tmp_path))(["a"])[0]

    return run


@pytest.mark.parametrize(
    ("mode", "flag", "direction"),
    [
        ("cls", "cls_token", [1, 0]),
        ("lasttoken", "lasttoken", [2, 1]),
        ("max", "max_tokens", [2, 4]),
        ("mean", "mean_tokens", [3, 5]),
        ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens", [3, 5]),
        ("weightedmean", "weightedmean_tokens", [7, 11]),
    ],
)
def test_each_mode_in_each_spelling(pooled, mode, flag, direction):
    flags = {"pooling_mode_mean_tokens": False} | {f"pooling_mode_{flag}": True}
    for settings in ({"pooling_mode": mode}, {"pooling_mode": [mode]}, flags):
        assert pooled(settings) == pytest.approx(direction / np.linalg.norm(direction))


@pytest.mark.parametrize(
    "settings",
    [
        {"pooling_mode": "median"},
        {"pooling_mode": ["cls", "max"]},
        {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True},
        {"pooling_mode_mean_tokens": False},
    ],
)
def test_other_pooling_is_refused(pooled, settings):
    with pytest.raises(hs.InputError, match="pooling, but it must be just one of"):
        pooled(settings)
