"""`refresh`, `forget`, and the notes on new categories."""

from pathlib import Path
from zipfile import ZipFile

import pytest
from numpy.testing import assert_allclose
from simulated import people

import headstart as hs
from headstart.methods.registry import METHODS

FIT = "fit", "rows.csv", "--task", "person", "--label", "buys", "-o", "model", "--method"


def table(*args, **kwargs):
    X, y = people(*args, **kwargs)
    return X.assign(buys=y)


def holds(word):
    """Looks in the file as it is and unzipped, for text as JSON and as NumPy write it."""
    with ZipFile("model") as archive:
        content = b"".join([Path("model").read_bytes(), *map(archive.read, archive.namelist())])
    return any(word.encode(codec) in content for codec in ("utf-8", "utf-32-le"))


@pytest.fixture
def model(run):
    table(6, prefix="").to_csv("rows.csv", index=False)
    run(*FIT, "learned-prior")
    return Path("model")


def test_refresh_learns_from_adapted_rows(run, model):
    (new := table(2, 10, seed=1).assign(colour="mauve")).to_csv("new.csv", index=False)
    adapted = run("adapt", model, "new.csv").err
    assert "note: New categories: 'mauve' in 'colour'" in adapted
    assert "headstart refresh" in adapted
    assert "'colour'. The prior has not learned it" in run("predict", model, "new.csv").err
    before = model.read_bytes()
    assert "164 rows of 8 tasks" in run("refresh", model, "-o", "fresh", "--jobs", 1).err
    assert model.read_bytes() == before
    fresh = hs.load("fresh")
    assert_allclose(fresh.predict_proba(new), hs.load(model).refresh().predict_proba(new))
    assert fresh.n_jobs == hs.load(model).n_jobs
    assert run("predict", "fresh", "new.csv").err == ""
    assert "note" not in run("adapt", "fresh", "new.csv").err


def test_forget_can_be_rerun_and_names_no_other_task(run, model):
    table(1, prefix="annabel").to_csv("new.csv", index=False)
    run("adapt", model, "new.csv")
    first = run("forget", model, "3.0", "3", "annabel", "4").err
    assert "Forgot 2 tasks" in first
    assert "no labels for task 'annabel'" in first
    assert "annabel0" not in first
    assert "stays until you run headstart refresh" in first
    assert "Forgot 0 tasks" in run("forget", model, "3", "4").err
    run("forget", model, "0", "-o", "other")
    assert hs.load(model).tasks_.tolist() == ["0", "1", "2", "5", "annabel0"]
    assert hs.load("other").tasks_.tolist() == ["1", "2", "5", "annabel0"]


def test_a_failed_refresh_leaves_the_file(run, model):
    run("forget", model, *range(6))
    before = model.read_bytes()
    assert "no labelled rows" in run("refresh", model, status=2).err
    assert model.read_bytes() == before


@pytest.mark.parametrize("method", METHODS)
def test_forget_and_refresh_leave_nothing_of_a_task(run, method):
    rows = table(6).assign(pet=None)
    rows.loc[rows.person == "p0", ["person", "colour"]] = "zebedee", "vermilion"
    rows.loc[:23, "pet"] = ["axolotl", "wombat"] * 12
    rows.to_csv("rows.csv", index=False)
    table(1).assign(person="quentin", colour="ultramarine", pet=None).to_csv("new.csv", index=False)
    run(*FIT, method)
    run("adapt", "model", "new.csv")
    secrets = "zebedee", "vermilion", "axolotl", "wombat", "quentin", "ultramarine"
    assert all(map(holds, secrets))
    run("forget", "model", "zebedee", "quentin")
    run("refresh", "model")
    assert not list(filter(holds, secrets))
    assert run("predict", "model", "rows.csv").out
