"""The outcome and the effect that CONTRIBUTING.md adds work everywhere, from their one file."""

import re
import sys
from importlib import import_module
from pathlib import Path

import dask.dataframe as dd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import headstart as hs
from headstart.methods.transfer.pipeline import phases
from headstart.records import Tagged

GUIDE = (Path(__file__).parent.parent / "CONTRIBUTING.md").read_text()
FLAGS = {"outcome": ["--likelihood", "correlation"], "effect": ["--outcome", "number"]}


@pytest.mark.parametrize("kind", FLAGS)
def test_it_works_in_files_evaluation_commands_and_the_cluster(kind, run, monkeypatch, tmp_path):
    for family in Tagged.__subclasses__():
        monkeypatch.setattr(family, "by_tag", family.by_tag.copy())
    monkeypatch.setattr(phases, "PRIOR_STEPS", phases.PRIOR_STEPS.copy())
    code = re.search(rf"## Adding an {kind}.*?```python\n(.*?)```", GUIDE, re.S)[1]
    (tmp_path / f"new_{kind}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop(f"new_{kind}", None)
    added = import_module(f"new_{kind}")
    X, y, model = added.X, added.y.rename("y"), added.model

    def is_extended(fitted):
        return "corner" in fitted.stages_ or fitted.likelihood_ == "correlation"

    model.save("saved")
    loaded = hs.load("saved")
    assert is_extended(loaded)
    assert_allclose(loaded.predict(X), model.predict(X))

    result = hs.evaluate(X, y, "shop", methods=clone(model), shots=[16], folds=2, draws=1)
    assert result.conclusion == "transfer"

    X.assign(y=y).to_csv("rows.csv", index=False)
    roles = "--task", "shop", "--label", "y", "--effort", "linear"
    run("fit", "rows.csv", *roles, *FLAGS[kind], "-o", "fitted")
    assert is_extended(hs.load("fitted"))
    assert "low_90" in run("predict", "fitted", "rows.csv").out

    frame = dd.from_pandas(X.assign(y=y), npartitions=2)
    prior = hs.cluster.fit(clone(model), frame)
    assert is_extended(prior)
    answers = hs.cluster.predict(prior, frame, frame.drop(columns="y")).compute().sort_index()
    assert_allclose(answers.prediction, prior.adapt(X, y).predict(X), atol=1e-6)
