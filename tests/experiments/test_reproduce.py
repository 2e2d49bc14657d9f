import ast
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import people

import headstart as hs
from headstart.experiments import EXPERIMENTS, TAKE_A_TABLE, running
from headstart.experiments.bitmaps import summarise_trials

ZHANG_TABLE_2 = {
    "alone": "796504 762797 771536 765293 741573 751561 742821 765293 746567 776529",
    "all": "815231 826467 787765 795256 780275 801498 813983 792759 766542 820225",
    "T0": "815231 803995 799001 791511 774032 789014 812734 790262 781523 805243",
}


def test_the_statistics_of_zhangs_table_2():
    trials = pd.DataFrame({name: text.split() for name, text in ZHANG_TABLE_2.items()})
    trials = trials.astype(float) / 1e6
    expected = [
        [0.762047, 0.8, 0.796255],
        [0.01715, 0.019068, 0.01334],
        [0.010629, 0.011819, 0.008268],
    ]
    assert_allclose(summarise_trials(trials)[:3], expected, atol=2e-6)
    assert round(hs.evaluation.paired_t_test(trials["all"], trials["T0"]), 3) == 0.162


def claims_from_the_table(name, table):
    """The leading claims' figures and verdicts, worked out again from the table."""
    if name == "pairs":
        assert_allclose(table[["wins", "ties", "loses"]].sum(axis=1), 1)
        safe = table.query("against == 'flat'").eval("wins + ties").mean()
        alone = table.query("against == 'target-only'").iloc[[0, -1]]
        shares = alone[["wins", "loses"]].to_numpy().ravel()
        return [safe, *shares], [safe >= 0.9, *(abs(shares - [0.5, 0.4, 0.4, 0.1]) <= 0.15)]
    if name == "domains":
        means = table.groupby(["method", "sources", "targets"]).accuracy.mean()
        wins = (means["learned prior"] == means.groupby(["sources", "targets"]).max()).sum()
        flat, learned = means["flat"].unstack(), means["learned prior"].unstack().mean()
        leads = [flat.sum().sum() / 2 - np.trace(flat), learned.research - learned.military]
        return [wins, *leads], [wins == 4, *np.greater(leads, 0)]
    if name.startswith("bitmap"):
        alone, near, other = table.iloc[:3, 1:].mean()
        last = near - other if name == "bitmap-one" else other - near
        leads = [*([near - alone] if name == "bitmap-one" else []), other - alone, last]
        return leads, list(np.greater(leads, 0))
    curves = table.set_index(["method", "shots"]).accuracy
    if name == "best-source":
        alone = curves["target-only"]
        leads = [min(curves["best source"] - alone), min(alone - curves["worst source"])]
        return leads, list(np.greater(leads, 0))
    share = (table.query("method == 'learned prior'").p_value < 0.05).mean()
    learned = curves["learned prior"]
    leads = [min(learned - curves["flat"]), (curves["TransferClassifier"] - learned).mean()]
    return [share, *leads], [share == 1, *np.greater(leads, 0)]


def check(result, name):
    table, claims = pd.read_csv(f"reproduction/{name}.csv"), pd.DataFrame(result["claims"])
    numbers = table.select_dtypes("number")
    assert_allclose(numbers, pd.DataFrame(result["table"])[numbers.columns], atol=1e-6)
    figures, verdicts = claims_from_the_table(name, table)
    assert_allclose(claims.ours[: len(figures)], figures, atol=1e-6)
    assert claims.holds[: len(figures)].tolist() == verdicts
    assert Path(f"reproduction/{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_quick_runs(run, name):
    result = json.loads(run("reproduce", name, "--quick", "--json").out)
    check(result, name)
    assert result["data"] == "simulated"
    assert name in run("reproduce").out


@pytest.mark.parametrize("name", TAKE_A_TABLE)
def test_a_users_table(run, name):
    X, y = people(3, 16)
    X.assign(buys=y).to_csv("people.csv", index=False)
    options = "people.csv", "--task", "person", "--label", "buys", "--quick", "--json"
    result = json.loads(run("reproduce", name, *options).out)
    check(result, name)
    assert max(row["shots"] for row in result["table"]) == 8


@pytest.mark.parametrize("shared", [True, False])
def test_a_shared_rule_is_found_and_noise_is_not(shared):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"task": np.arange(224) % 4, "a": rng.normal(size=224)})
    y = pd.Series(X.a if shared else rng.normal(size=224)) > 0
    table = running.run("ensemble", 0, True, (X, y, "task")).table
    accuracy = table.query("method == 'learned prior'").accuracy
    if shared:
        assert accuracy.min() > 0.95
    else:
        assert_allclose(accuracy, 0.5, atol=4 * np.sqrt(0.25 / 80))  # 20 test rows in each task


def test_experiments_use_the_public_interface():
    """Progress bars aside, a user could have written them."""
    for path in Path(running.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("headstart."):
                assert node.module.split(".")[1] in ("experiments", "progress"), path
            if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
                assert ast.unparse(node.value) == "self", path


def test_the_seed_decides_the_result(run):
    outputs = [run("reproduce", "bitmap-one", "--quick", "--seed", seed).out for seed in (1, 1, 2)]
    assert outputs[0] == outputs[1] != outputs[2]
