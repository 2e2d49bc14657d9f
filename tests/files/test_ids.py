"""Ids that differ only in letter case are different people."""

import warnings
from pathlib import Path

import pytest

import headstart as hs

FIT = "--task", "t", "--label", "y", "--key", "k", "--method", "learned-prior", "-o", "model"
FIRST = "t,k,x,y\naB3x,q,1,1\naB3x,Q,2,1\nbo,q,1,0\nbo,Q,3,0\n"


def save(text):
    Path("table").write_text(text, "utf-8")
    return "table"


@pytest.mark.parametrize("other", ["Ab3X", "aB3x.", "\uff41B3x"])
def test_a_similar_id_is_another_task(run, other):
    run("fit", save(FIRST), *FIT)
    before = run("predict", "model", "table").out
    save(f"t,k,x,y\n{other},q,1,0\n{other},Q,2,0\n")
    assert "unknown task" in run("predict", "model", "table").err
    with warnings.catch_warnings(action="error"):
        assert hs.read_table("table", model=hs.load("model")).t.tolist() == [other] * 2
    assert "2 labels and 1 new task" in run("adapt", "model", "table").err
    assert run("predict", "model", save(FIRST)).out == before
    assert "Forgot 1 task" in run("forget", "model", other).err


@pytest.mark.parametrize("other", ["BO", "Bo."])
def test_fit_keeps_similar_ids_apart_and_says_so(run, other):
    assert f"'{other}', 'bo'" in run("fit", save(f"{FIRST}{other},q,2,1\n"), *FIT).err
    model = hs.load("model")
    assert (model.tasks_.tolist(), len(model.labels())) == ([other, "aB3x", "bo"], 5)


def test_keys_and_columns_named_like_ids_keep_their_case(run):
    table = hs.read_table(save("k,user_id\nq,aB\nQ,Ab\n"), key="k")
    assert table.to_dict("list") == {"k": ["q", "Q"], "user_id": ["aB", "Ab"]}


def test_padding_goes_unless_the_model_holds_it(run):
    table = hs.read_table(save(FIRST), task="t", key="k").replace({"t": {"bo": "bo "}})
    model = hs.TargetOnly("t").fit(table[["t", "x"]], table.y)
    with pytest.warns(hs.DataWarning, match="read 'aB3x ' as 'aB3x'"):
        later = hs.read_table(save("t,x\nbo ,1\nbo,1\naB3x ,1\n"), model=model)
    assert later.t.tolist() == ["bo ", "bo", "aB3x"]
