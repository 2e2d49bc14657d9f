import html
import io
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from report_samples import AWKWARD, LONG, evaluated, evaluated_rare, with_methods, with_tasks

from headstart.report import formatting, selection
from headstart.report.page import render
from headstart.report.plots import learning_curves

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def page():
    return render(evaluated())


def section(page, name):
    return re.search(f'<section id="{name}">.*?</section>', page, re.DOTALL).group()


def plotted_text(markup):
    return [html.unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)</text>", markup)]


def test_the_verdict_comes_first(page):
    assert evaluated().verdict in html.unescape(page.partition("<section")[0])


def test_names_show_as_text(page):
    assert "<script" not in page
    assert LONG not in page
    for name in AWKWARD:
        assert name in plotted_text(section(page, "gains"))
        assert any(text.startswith(name) for text in plotted_text(section(page, "effects")))
        assert html.escape(name) in section(page, "columns")


def test_the_page_refers_only_to_itself(page):
    assert not re.search(r"https?:|src=|@import", page)
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    targets = re.findall(r'(?:href="|url\()([^")]+)', page)
    assert set(targets) <= {"data:,", *(f"#{name}" for name in ids)}


def test_the_page_is_the_same_under_any_plot_theme(page):
    with matplotlib.rc_context({"axes.facecolor": "black", "font.size": 30}):
        assert render(evaluated()) == page


def test_many_tasks_make_a_small_page():
    page = render(with_tasks(evaluated(), 10_000))
    assert len(page.encode()) < 400_000
    assert "<bdi>t0</bdi>" in section(page, "gains")
    assert "9,980 more" in section(page, "skipped")


def test_what_is_missing_is_left_out():
    findings = evaluated()
    curves = findings.curves.assign(auc=np.nan, auc_low=np.nan, auc_high=np.nan)
    findings = replace(findings, curves=curves, effects=pd.DataFrame(), task_map=pd.DataFrame())
    assert not re.search(r'id="effects"|id="map"|>AUC|\bnan\b', render(findings))
    learning_curves(findings, "auc").savefig(io.BytesIO())


def test_effects_name_their_class_when_there_are_several():
    page = render(evaluated(tuple(AWKWARD[:3])))
    named = {text.partition(" → ")[2] for text in plotted_text(section(page, "effects"))}
    assert {""} < named <= {"", *AWKWARD}


def test_effects_are_ranked_by_a_typical_change():
    effects = pd.DataFrame(
        {"feature": ["flag", "income"], "shared": [1, -0.002], "typical_change": [1, 1000]}
    ).assign(level="", spread=0.001)
    largest = selection.largest_effects(replace(evaluated(), effects=effects), "shared")
    assert largest.shared.tolist() == [-2, 1]


@pytest.mark.parametrize(
    ("least", "words"),
    [
        ([0, 0], "No effect clearly differs"),
        ([np.nan, np.nan], "cannot show whether"),
        ([0.5, 0], "differ in 1 of 2 effects."),
        ([0.5, 0.5], "differ in 2 of 2 effects, and disagree on the direction of 1."),
    ],
)
def test_tasks_are_said_to_differ_only_as_far_as_the_interval_shows(least, words):
    effects = pd.DataFrame({"feature": ["a", "b"], "shared": [1, 0.1], "spread_low": least})
    effects = effects.assign(level="", shared_sd=0.1, spread=2.0, typical_change=1.0)
    findings = with_tasks(evaluated(), 50)
    unplotted = {name: getattr(findings, name)[:0] for name in ("outcomes", "calibration")}
    curves = findings.curves.assign(accuracy=np.nan, auc=np.nan, calibration_error=np.nan)
    findings = replace(findings, effects=effects, curves=curves, **unplotted)
    page, differ = render(findings), any(each > 0 for each in least)
    assert words in section(page, "effects")
    assert ("disagree" in page) == ("clearly vary" in page) == ("groups of" in page) == differ


def test_learning_curves_save_with_any_method_name():
    figure, file = learning_curves(with_methods(evaluated(), AWKWARD)), io.StringIO()
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")
    figure.savefig(file, format="svg")
    assert set(AWKWARD) <= set(plotted_text(file.getvalue()))
    assert matplotlib.rcParams["svg.hashsalt"] is None


def test_a_rare_outcome_is_reported_by_its_ranking():
    page = render(evaluated_rare())
    assert "ccuracy" not in page
    assert "<script" not in page
    for name in ("Average precision", "Lift"):
        assert name in section(page, "summary")
        assert any(text.startswith(name) for text in plotted_text(page))


def test_a_rare_outcomes_scale_fits_the_leading_methods():
    findings = evaluated_rare()
    axes = learning_curves(findings).axes[0]
    (low, high), curves = axes.get_ylim(), findings.curves
    leading = curves.log_loss[curves.method != "target-only"]
    assert leading.between(low, high).all()
    assert np.ptp(leading) > 0.6 * (high - low)
    assert "Off the scale: target-only" in axes.get_xlabel()


def test_an_unknown_measure_is_refused():
    with pytest.raises(ValueError, match="log_loss"):
        learning_curves(evaluated(), "speed")


def test_formatting():
    assert formatting.shorten("hospital number 12345", 12) == "hospita…2345"
    assert formatting.shorten("a\x00b\nc") == "a b c"
    assert [formatting.percent(share) for share in (0, 0.001, 0.999, 1)] == [
        "0%",
        "<1%",
        ">99%",
        "100%",
    ]
