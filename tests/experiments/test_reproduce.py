import ast
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_rel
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
        return [
            claim
            for score in ("hits", "log odds")
            for claim in claims_of_shares(table[table.score == score].set_index("shots"))
        ]
    if name == "domains":
        means = table.groupby(["method", "sources", "targets"]).accuracy.mean()
        wins = (means["learned prior"] == means.groupby(["sources", "targets"]).max()).sum()
        flat, learned = means["flat"].unstack(), means["learned prior"].unstack()
        military, research = np.diag(learned - flat)
        easier = (learned.research - learned.military).mean()
        leads = easier, flat.sum().sum() / 2 - np.trace(flat), research - military
        return [(wins, wins == 4), *((lead, lead > 0) for lead in leads)]
    if name.startswith("bitmap"):
        alone, near, other = table.iloc[:3, 1:].to_numpy().T
        tested, leads = (near, [other - alone, near - other])
        if name == "bitmap-all":
            tested, leads = other, [other - near]
        p_value = ttest_rel(tested, alone, alternative="greater").pvalue
        return [(p_value, p_value < 0.05), *((lead.mean(), lead.mean() > 0) for lead in leads)]
    curves, p_values = (
        table.set_index(["method", "shots"]).accuracy,
        table.groupby("method").p_value,
    )
    if name == "find-source":
        best, random, _, *ways = table[table.shots == 8].accuracy
        shares = (np.array(ways) - random) / (best - random if best > random else np.nan)
        return [(share, share >= 0.75) for share in shares]
    if name == "best-source":
        worst = table[table.method == "worst source"].set_index("shots")
        assert ((worst.p_value < 0.5) == (worst.accuracy < curves["target-only"] - 1e-9)).all()
        return [(p, p < 0.05) for p in p_values.max()[["best source", "worst source"]]]
    p_value, lead = p_values.max()["learned prior"], min(curves["learned prior"] - curves["flat"])
    return [(p_value, p_value < 0.05), (lead, lead > 0)]


def claims_of_shares(table):
    lost, alone = table[table.against == "flat"].loses, table[table.against == "target-only"]
    yield 1 - lost.max(), lost.max() < 0.5
    yield lost.loc[8:].max(), lost.loc[8:].max() <= 0.05
    for shots in alone.index.intersection([2, 32]):
        paper = (0.5, 0.4) if shots == 2 else (0.4, 0.1)
        for ours, share in zip(alone.loc[shots, ["wins", "loses"]], paper, strict=True):
            yield ours, abs(ours - share) <= 0.1


def check(result, name):
    table, claims = pd.read_csv(f"reproduction/{name}.csv"), pd.DataFrame(result["claims"])
    numbers = table.select_dtypes("number")
    assert_allclose(numbers, pd.DataFrame(result["table"])[numbers.columns], atol=1e-6)
    figures, verdicts = map(list, zip(*claims_from_the_table(name, table), strict=True))
    assert_allclose(claims.ours[: len(figures)].astype(float), figures, atol=1e-4)
    assert claims.holds[: len(figures)].tolist() == verdicts
    assert claims["where"].str.match("Our aim" if name == "find-source" else "Marx|Zhang").all()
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


def test_a_like_source_is_found_among_opposite_ones():
    X = pd.DataFrame({"task": np.arange(224) % 4, "a": np.random.default_rng(0).normal(size=224)})
    table = running.run("find-source", 0, True, (X, (X.a > 0) ^ (X.task < 2), "task")).table
    accuracy = table.query("shots == 8").set_index("method").accuracy
    assert accuracy.filter(regex="picked by|weighted by").min() > 0.85
    assert accuracy["random source"] < 0.7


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
