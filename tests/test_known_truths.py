"""A quick part of `benchmarks/known_truths.py`. All its tables are simulated."""

import pandas as pd
import pytest
from known_truths import LEAST_COVERAGE, WIDEST_GAP, WORST_RATIO, run
from truths.second_columns import ROLES

GROUPS = {
    "few sources": (["eight_rows_numbers", "eight_rows_classes", "tasks_1", "tasks_2"], 10),
    "columns": (["column_skewed", "column_collinear", "column_cyclic", "beyond_straight"], 3),
    "strangers": (["far_labels", "far_columns", "beyond_flat"], 4),
    "slips": (["wild_cell", "wild_label", "wild_weight"], 3),
    "weights": (["weights_counted", "weights_thinned"], 3),
}


@pytest.mark.parametrize("role", ROLES)
def test_a_second_column_gives_nearly_the_loss_of_exact_bayes(role):
    tables = pd.DataFrame(run([role], 3))
    assert "exception" not in tables
    assert abs(tables.covered.mean() - 0.9) < 0.02 + 2 * tables.covered.sem()
    assert tables.ratio.mean() < WORST_RATIO


@pytest.mark.parametrize("group", GROUPS)
def test_intervals_cover_and_the_loss_is_a_mixed_models_or_less(group):
    """Tables are few, so each bound gives way by two of its standard errors."""
    tables = pd.DataFrame(run(*GROUPS[group]))
    assert "exception" not in tables
    assert tables.covered.mean() > LEAST_COVERAGE - 2 * tables.covered.sem()
    assert tables.ratio.mean() < WORST_RATIO + 2 * tables.ratio.sem()
    assert tables.error.max() < 4  # in standard deviations of the outcome
    assert "gap" not in tables or tables.gap.max() < WIDEST_GAP
