import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

from headstart.inference.compiled import lanes
from headstart.inference.compiled.lanes import LANES


@numba.njit(fastmath={"reassoc", "contract", "nsz"})
def functions(x, found):
    for at in range(0, len(x), LANES):
        each, left = lanes.load_head(x, at, len(x) - at), len(x) - at
        for row, result in enumerate((lanes.exp(each), lanes.log(each), *lanes.normal(each))):
            lanes.store_head(found, row * len(x) + at, result, left)


def evaluated(x):
    found = np.full(4 * len(x) + 1, 7.0)
    functions(x, found)
    assert found[-1] == 7
    return dict(zip(("exp", "log", "below", "height"), found[:-1].reshape(4, -1), strict=True))


@pytest.mark.parametrize(
    ("name", "plain", "x"),
    [
        ("exp", np.exp, np.linspace(-700, 700, 20_001)),
        ("log", np.log, np.r_[np.geomspace(1e-300, 1e300, 20_001), 1 + np.geomspace(1e-15, 1)]),
        ("below", ndtr, np.linspace(-37, 37, 20_001)),
        ("height", lambda z: np.exp(-z * z / 2), np.linspace(-37, 37, 20_001)),
    ],
)
def test_functions_match_numpy_and_scipy_into_the_tails(name, plain, x):
    assert_allclose(evaluated(x)[name], plain(x), rtol=2e-12)


def test_extremes_have_their_limits_and_nan_stays():
    found = evaluated(np.array([-np.inf, -1e200, -800, np.nan, 800, np.inf]))
    assert_array_equal(found["exp"][:4], [0, 0, 0, np.nan])
    assert_array_equal(found["below"], [0, 0, 0, np.nan, 1, 1])
    assert np.isnan(found["log"][3])
