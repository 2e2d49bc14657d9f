from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

import headstart as hs
from headstart.encoding import schema as schemas

KEYED = schemas.Schema(["at"], None, "at", [], {})
MIDNIGHT = [
    "2025-01-04",
    "2025-01-04T00:00:00",
    "2025-01-04 00:00",
    "2025-01-04T00:00:00.000Z",
    "2025-01-04 00:00:00 UTC",
    "2025-01-03T19:00:00-0500",
    date(2025, 1, 4),
    datetime(2025, 1, 4),
    datetime(2025, 1, 4, tzinfo=UTC),
    pd.Timestamp("2025-01-04 01:00", tz="Europe/Paris"),
    np.datetime64("2025-01-04"),
    np.datetime64("2025-01-04T00", "h"),
    np.datetime64("2025-01-04", "ns"),
]


def fitted(keys):
    X = pd.DataFrame({"shop": "a", "at": keys, "price": range(len(keys))})
    return hs.LearnedPriorLogistic(task="shop", key="at").fit(X, np.arange(len(keys)) % 2)


@pytest.mark.parametrize("key", MIDNIGHT, ids=repr)
def test_a_resent_time_replaces_its_row(key):
    model = fitted(pd.date_range("2025-01-01", periods=6))
    row, other = {"shop": "a", "at": key, "price": 3}, {"shop": "a", "at": "x", "price": 1}
    for X in ([row], pd.DataFrame([row])):
        assert len(model.adapt(X, [0]).labels()) == 6
    assert len(model.adapt([row, other], [0, 1]).labels()) == 7
    assert schemas.hash_keys(["2025-01-04"])[0] in KEYED.key_hashes([key])


def test_other_keys_keep_their_hashes():
    times = pd.to_datetime(["2025-01-04 10:00:00.5", "2025-01-04 10:00:00.000000001"])
    keys = ["007", "aB", "2025-13-04T10:00", "2025-01-04 10:00-11:00", "2025-01-04 10", *times]
    assert {*KEYED.key_hashes(keys)} == {*schemas.hash_keys(list(map(str, keys)))}
    assert len({*KEYED.key_hashes([7, 7.0, "7", "7.0"])}) == 1


def test_a_key_that_is_the_order_is_in_its_zone():
    """Paris has 02:00 twice on that day."""
    times = pd.date_range("2025-10-26", periods=6, freq="h", tz="Europe/Paris")
    frame = pd.DataFrame({"at": times})
    schema = schemas.learn_schema(frame, np.ones(6), None, "at", None, None, order="at")
    stored = schema.keys(frame)
    assert len({*stored}) == 6
    assert (schema.keys(pd.DataFrame({"at": times.tz_convert("UTC")})) == stored).all()
    assert {*schema.key_hashes("2025-10-26T01:00")} & {*stored} == {stored[1]}


@pytest.mark.parametrize("spelling", [lambda time: time, pd.Timestamp.isoformat])
def test_rows_hashed_as_written_are_still_replaced(spelling, monkeypatch):
    keys = list(map(spelling, pd.date_range("2025-01-01", periods=6, tz="Europe/Paris")))
    with monkeypatch.context() as earlier:
        earlier.setattr(schemas, "canonical_key", lambda text, zone: text)
        model = fitted(keys)
    rows = [{"shop": "a", "at": key, "price": 2} for key in keys]
    assert np.isin(model._store.scan().rows.keys, KEYED.key_hashes(keys)).all()
    assert not len(model.rank("a", rows))
    assert len(model.adapt(rows[0], 1).adapt(pd.DataFrame(rows[1:3]), [0, 0]).labels()) == 6
    assert len(model.adapt(rows[0] | {"at": "2024-12-31T23:00:00Z"}, 0).labels()) == 6
