"""A kind of column that the package knows nothing of."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import headstart as hs
from headstart.encoding.encoder import Encoder, Feature
from headstart.records import stored


@pytest.fixture
def results(monkeypatch):
    """Simulated results of matches, such as "3:1", with an encoder that lasts for one test."""
    monkeypatch.setattr(Encoder, "by_tag", Encoder.by_tag.copy())

    def goals(values):
        return values.astype(str).str.extract(r"^(\d+):(\d+)$").to_numpy(float)

    @dataclass(frozen=True)
    class Result(Encoder):
        tag = "result"

        most: float = stored("most", least=1)

        @classmethod
        def recognises(cls, column):
            return not np.isnan(goals(column.values)).any()

        @classmethod
        def learn(cls, column):
            return cls(column.name, float(goals(column.values).max()))

        @property
        def features(self):
            return [Feature(self.name, scale=self.most, part=part) for part in ("home", "away")]

        def encode(self, values):
            return list(goals(values).T / self.most)

    home, away = np.random.default_rng(0).integers(6, size=(2, 120))
    X = pd.DataFrame({"fan": np.arange(120) % 6, "match": map("{}:{}".format, home, away)})
    return X, home > away


def test_it_works_with_every_estimator(estimator, results, tmp_path):
    X, y = results
    estimator.set_params(task="fan").fit(X, y)
    assert estimator.columns_.read_as.tolist() == ["task", "result"]
    estimator.adapt(pd.DataFrame({"fan": [0], "match": ["9:0"]}), [True])
    assert sorted(estimator.labels().match) == sorted([*X.match, "9:0"])
    estimator.refresh().save(tmp_path / "model")
    unseen = pd.DataFrame({"fan": 0, "match": ["6:1", "1:6"]})
    assert estimator.predict(unseen).tolist() == [True, False]
    assert_array_equal(hs.load(tmp_path / "model").predict_proba(X), estimator.predict_proba(X))


def test_explain_names_its_parts(results):
    model = hs.LearnedPriorLogistic("fan", column_types={"match": "result"}).fit(*results)
    effects = model.explain().set_index("feature").shared
    assert effects["match (home)"] > 0 > effects["match (away)"]


def test_its_file_needs_its_code(results, tmp_path, monkeypatch):
    hs.TargetOnly("fan").fit(*results).save(tmp_path / "model")
    monkeypatch.undo()
    assert "result" not in Encoder.by_tag
    with pytest.raises(hs.InputError, match=r"'result'.*import the code"):
        hs.load(tmp_path / "model")
