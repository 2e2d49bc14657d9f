"""`--weight`."""

from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from simulated import people

import headstart as hs

METHOD = "--method", "learned-prior"
FIT = "fit rows.csv --task person --label buys --method learned-prior -o model"


@pytest.fixture
def rows(run):
    X, y = people(6)
    rows = X.assign(buys=y, n=X.index % 4 * 0.625)
    rows.to_csv("rows.csv", index=False)
    assert "on 108 rows" in run(*FIT.split(), "--weight", "n").err
    return rows


@pytest.mark.parametrize("spelling", [{}, {"sep": ";", "decimal": ","}])
def test_weights_match_the_library(run, rows, spelling):
    X, y = rows.drop(columns=["buys", "n"]), rows.buys
    new = rows[rows.n == 1.25].assign(person="new")
    rows.to_csv("rows.csv", index=False, **spelling)
    # Alone, 1,250 could be a thousand and more. The other columns settle it.
    text = new.assign(n="1.250".replace(".", spelling.get("decimal", ".")))
    text.to_csv("same.csv", index=False, **spelling)
    text.rename(columns={"n": "m"}).to_csv("renamed.csv", index=False, **spelling)
    run(*FIT.split(), "--weight", "n")
    for options, weights in (
        ("same.csv", new.n),
        ("renamed.csv --weight m", new.n),
        ("renamed.csv", None),
    ):
        said = run("adapt", "model", *options.split(), "-o", "adapted").err
        assert ("each row counts once" in said) == (weights is None)
        model = hs.LearnedPriorLogistic("person", random_state=0).fit(X, y, rows.n)
        expected = model.adapt(new, new.buys, weights).predict_proba(new)
        assert_allclose(hs.load("adapted").predict_proba(new), expected, atol=1e-6)


def test_each_label_of_a_wide_row_gets_its_weight(run, rows):
    wide = rows[["price", "n"]].assign(label_a=rows.buys, label_b=rows.buys[::2])
    wide.to_csv("wide.csv", index=False)
    wide.rename(columns={"label_a": "new"}).to_csv("new.csv", index=False)
    run("fit", "wide.csv", "--labels", "label_*", "--weight", "n", *METHOD, "-o", "model")
    run("adapt", "model", "new.csv", "--labels", "new")
    totals = hs.load("model").labels().groupby("task").n.sum().to_dict()
    assert totals == {"label_a": rows.n.sum(), "label_b": rows.n[::2].sum(), "new": rows.n.sum()}


@pytest.mark.parametrize("command", [f"{FIT} --weight n", "adapt model rows.csv"])
@pytest.mark.parametrize("cell", ["", "-1", "heavy"])
def test_a_bad_weight_names_its_line(run, rows, command, cell):
    before = Path("model").read_bytes()
    rows.assign(n=rows.n.astype(str).mask(rows.index == 5, cell)).to_csv("rows.csv", index=False)
    assert "at line 7, but a weight" in run(*command.split(), status=2).err
    assert Path("model").read_bytes() == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} --weight absent", "no weight column 'absent'"),
        (f"{FIT} --weight person", "no other option"),
        (f"{FIT} --weight n --categorical n", "no other option"),
        (f"{FIT} --weight n --method knn", "only whole weights"),
        ("adapt model rows.csv --weight absent", "no weight column 'absent'"),
        ("adapt model rows.csv --weight price", "already uses 'price'"),
        ("adapt model rows.csv --weight buys", "is a label column"),
        ("predict model rows.csv --weight n", "need --scheduler"),
    ],
)
def test_a_wrong_weight_column_is_explained(run, rows, command, message):
    assert message in run(*command.split(), status=2).err
