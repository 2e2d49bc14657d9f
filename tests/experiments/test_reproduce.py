import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import people

import headstart as hs
from headstart.experiments import EXPERIMENTS, TAKE_A_TABLE
from headstart.experiments.statistics import summarise_trials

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
    assert_allclose(summarise_trials(trials), expected, atol=2e-6)
    assert round(hs.evaluation.paired_t_test(trials["all"], trials["T0"]), 3) == 0.162


def check(result, name):
    assert result["claims"]
    for claim in result["claims"]:
        assert [type(claim[key]) for key in ("claim", "paper", "ours", "holds")] == [
            str,
            str,
            float,
            bool,
        ]
    assert len(pd.read_csv(f"reproduction/{name}.csv")) == len(result["table"])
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


def test_the_seed_decides_the_result(run):
    outputs = [run("reproduce", "bitmap-one", "--quick", "--seed", seed).out for seed in (1, 1, 2)]
    assert outputs[0] == outputs[1] != outputs[2]
