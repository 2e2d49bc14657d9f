"""The hour and the weekday are local, whatever form a time comes in."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from recipes import shoppers

import headstart as hs

CLOCK = pd.Series(pd.date_range("2026-03-27 02:00", periods=24, freq="5h"))
LUNCH = CLOCK.dt.hour.between(11, 15)
TOKYO, BERLIN = CLOCK.dt.tz_localize("Asia/Tokyo"), CLOCK.dt.tz_localize("Europe/Berlin")


def fit(times):
    return hs.TargetOnly(None).fit(times.to_frame("x"), LUNCH)


def answers(model, times):
    return model.predict_proba(times.to_frame("x"))


@pytest.mark.parametrize("zoned", [TOKYO, BERLIN], ids=["tokyo", "summer time"])
def test_every_form_counts_by_the_fitted_zones_clock(zoned, tmp_path):
    expected, utc = answers(fit(CLOCK), CLOCK), zoned.dt.tz_convert("UTC")
    fit(zoned).refresh().save(tmp_path / "model")
    model = hs.load(tmp_path / "model")
    arrow = zoned.convert_dtypes(dtype_backend="pyarrow")
    text = utc.dt.strftime("%Y%m%dT%H%M%SZ")
    for times in (zoned, CLOCK, utc, text, zoned.astype(object), arrow, pl.from_pandas(utc)):
        assert_array_equal(answers(model, times), expected)
    assert sorted(model.labels().x) == zoned.tolist()


@pytest.mark.parametrize("zoned", [TOKYO, BERLIN], ids=["tokyo", "summer time"])
def test_a_file_keeps_the_local_clock(zoned, tmp_path):
    zoned.to_frame("x").to_csv(path := tmp_path / "times.csv", index=False)
    expected, read = answers(fit(CLOCK), CLOCK), hs.read_table(path).x
    assert_array_equal(answers(fit(read), zoned), expected)
    assert_array_equal(answers(fit(zoned), read), expected)


def test_a_zone_that_fit_cannot_place_is_refused():
    with pytest.raises(hs.InputError, match=r"at row 0.*fit saw no time zone"):
        answers(fit(CLOCK), TOKYO)
    with pytest.raises(hs.InputError, match="UTC does not tell the hour"):
        answers(fit(BERLIN.map(str)), BERLIN.dt.tz_convert("UTC"))


def test_a_model_of_the_first_format_counts_in_utc():
    model = hs.load(Path(__file__).parents[1] / "released/format1/learned-prior-2.headstart")
    X = shoppers(1, 6, 2, 2, "p")[0]
    zoned = X.assign(when=X.when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    assert_array_equal(model.predict_proba(zoned), model.predict_proba(X))


def test_a_period_counts_as_its_start():
    periods = CLOCK.dt.to_period("h")
    assert_array_equal(answers(fit(periods), periods), answers(fit(CLOCK), CLOCK))
