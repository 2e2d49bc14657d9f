"""`TransferRegressor` under other units, outliers and strange tasks, on simulated data."""

import pytest
from numpy.testing import assert_allclose
from simulated_numbers import adapted, crps, fit, fitted, new_shops, shops


@pytest.mark.parametrize(
    ("kind", "factor", "origin"),
    [
        ("normal", 1e-6, 32e-6),
        ("amount", 1234.5, 0),
        ("count", 0.1, 0),
        ("rating", 20, -10),
    ],
)
def test_a_change_of_units_rescales_predictions_and_changes_nothing_else(kind, factor, origin):
    (sources, labels), (X, y, query, _) = shops(kind, 20, 12), new_shops(kind, shots=4, tasks=30)
    usual = adapted(fitted(kind, 20, 12), X, y)
    scaled = fit(sources, factor * labels + origin).adapt(X, factor * y + origin)
    assert (scaled.likelihood_, scaled.stages_) == (usual.likelihood_, usual.stages_)
    for ask in (lambda m: m.predict(query), lambda m: m.predict_interval(query)):
        assert_allclose((ask(scaled) - origin) / factor, ask(usual), rtol=1e-4, atol=1e-9)
    assert_allclose(scaled.novelty()["novelty"], usual.novelty()["novelty"], atol=1e-4)


@pytest.mark.parametrize("slip", [300, 9999, 99_999, -1e9])
def test_a_slip_among_a_tasks_labels_hardly_moves_its_predictions(slip):
    X, y, query, truth = new_shops("normal", shots=8, tasks=100)
    slips = X.groupby("shop").cumcount() == 3
    without = adapted(fitted("normal"), X[~slips], y[~slips])
    spoilt = adapted(fitted("normal"), X, y.mask(slips, slip))
    assert crps(spoilt, query, truth) < 1.05 * crps(without, query, truth)


def test_slips_among_the_sources_hardly_spoil_the_prior():
    (sources, labels), (X, y, query, truth) = shops("normal"), new_shops("normal", shots=4)
    labels[::194], labels[97::194] = 300, 9999
    spoilt = fit(sources, labels).adapt(X, y)
    assert crps(spoilt, query, truth) < 1.05 * crps(adapted(fitted("normal"), X, y), query, truth)


@pytest.mark.parametrize("distance", [100, 1000])
def test_a_task_far_from_all_sources_is_flagged_and_follows_its_own_labels(distance):
    X, y, query, truth = new_shops("normal", shots=16, tasks=50)
    far, near = adapted(fitted("normal"), X, y + distance), adapted(fitted("normal"), X, y)
    new = X["shop"].unique()
    assert far.novelty(new)["novelty"].median() > 0.9
    assert near.novelty(new)["novelty"].median() < 0.01
    assert crps(far, query, truth + distance) < 1.5 * crps(near, query, truth)


def test_a_task_too_far_to_follow_is_still_flagged():
    X, y, _, _ = new_shops("normal", shots=8, tasks=10)
    model = adapted(fitted("normal"), X, y + 1e6)
    assert (model.novelty(X["shop"].unique())["novelty"] > 0.9).all()
