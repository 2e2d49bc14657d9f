"""A row per task, and a column per date."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import headstart as hs

DAYS = pd.date_range("2026-01-05", periods=6).strftime("%Y-%m-%d")
SALES = np.random.default_rng(0).normal(50, 5, (5, 6)).round(2)
WIDE = pd.DataFrame(SALES, columns=DAYS).assign(shop=list("abcde"), size=[1, 2, 2, 3, 5])
LONG = WIDE.melt(["shop", "size"], var_name="date", value_name="label")
LINEAR = "--task", "shop", "--effort", "linear"


def test_the_columns_become_the_order(run):
    WIDE.to_csv("wide.csv", index=False)
    LONG.to_csv("long.csv", index=False)
    LONG.rename(columns={"date": "DATE"}).to_csv("capitals.csv", index=False)
    run("fit", "wide.csv", *LINEAR, "--labels", "2026-*", "-o", "wide")
    run("fit", "capitals.csv", *LINEAR, "--label", "label", "--order", "date", "-o", "long")
    assert hs.load("wide").order == "date"
    wide, long = (run("predict", model, "long.csv").out for model in ("wide", "long"))
    assert wide == long
    Path("new.csv").write_text("shop,size,2026-01-11,2026-01-12\nf,2,51.5,\n")
    assert "1 label and 1 new task" in run("adapt", "wide", "new.csv", "--labels", "2026-*").err
    assert hs.load("wide").labels("f").date.tolist() == [pd.Timestamp("2026-01-11")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--key", "size"], "replace each other"), (["--order", "size"], "already has a column")],
)
def test_nothing_is_overwritten(run, options, cause):
    WIDE.to_csv("wide.csv", index=False)
    words = "fit", "wide.csv", *LINEAR, *options, "--labels", "2026-*", "-o", "model"
    assert cause in run(*words, status=2).err
