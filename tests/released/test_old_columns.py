"""A model from before tags, text and ids were recognised keeps reading its columns as it did.

`old_columns/` has what `headstart fit --task viewer --label liked --effort linear` and then
`predict` wrote for simulated films, at commit 93870f6. Never regenerate these files.
"""

import shutil
from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose

import headstart as hs

HERE = Path(__file__).parent / "old_columns"
AS_RELEASED = ["task", "number", "category", "left out", "number"]


def test_an_old_model_keeps_its_column_types(run):
    recorded = pd.read_csv(HERE / "predicted.csv")
    films = recorded.drop(columns=["prediction", "p_no", "p_yes"])
    films.to_csv("films.csv", index=False)
    shutil.copy(HERE / "films.headstart", "model")
    run("predict", "model", "films.csv", "-o", "now.csv")
    assert_allclose(pd.read_csv("now.csv").p_yes, recorded.p_yes, atol=1e-6)
    assert_allclose(hs.load("model").predict_proba(films)[:, 1], recorded.p_yes, atol=1e-6)
    run("adapt", "model", "films.csv")
    run("refresh", "model")
    model = hs.load("model")
    assert model.columns_.read_as.tolist() == AS_RELEASED
    assert set(model.labels().genres) == set(films.genres)
    model.fit(films.drop(columns="liked"), films.liked)
    assert model.columns_.read_as.tolist() == ["task", "category", "tags", "text", "number"]
