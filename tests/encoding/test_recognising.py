"""Which type a column gets, from its name, its words and its rows' weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import headstart as hs
from headstart.encoding.schema import learn_schema
from headstart.encoding.tables import FrameTable, PlainTable

IDS = "SITEID siteid USUBJID hospid schoolid jobid taskid videoid PID uid site_id siteId HomeSITEID"
WORDS = "paid PAID valid acid lipid amount_paid amountpaid AMTPAID bid max_bid grid steroid kid"


def schema(values, name="x", weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    return learn_schema(pd.DataFrame({name: values}), weights, None, None, None, None)


@pytest.mark.parametrize("spelt", [int, str])
@pytest.mark.parametrize("name", [*IDS.split(), *WORDS.split()])
def test_codes_under_the_name_of_an_id_are_a_category(name, spelt):
    (encoder,) = schema([spelt(100 + at % 7) for at in range(40)], name).encoders
    assert encoder.tag == ("category" if name in IDS.split() else "number")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", list(range(24))),
        ("siteid", list(range(0, 2400, 100))),
        ("x", [f"c{at}" for at in range(24)]),
        ("x", [f"the level that is {at}th" for at in range(24)]),
        ("x", [2**60 + 1024 * at for at in range(24)]),
        ("x", [f"a{at % 5}|b{at % 3}" for at in range(24)]),
    ],
)
def test_a_weight_decides_as_repeated_rows_do(name, values):
    weighted = schema(values, name, np.full(24, 3.0))
    assert weighted.describe().equals(schema(np.repeat(values, 3), name).describe())


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("drama; kids", ["drama", "kids"]),
        ("drama,kids", ["drama", "kids"]),
        ("drama; opera", ["drama", "opera"]),
        ("war, old", ["war, old"]),
        ("war, old; kids", ["kids", "war, old"]),
        ("drama, new", ["drama, new"]),
        ("drama|a; b", ["a; b", "drama"]),
    ],
)
def test_tags_may_come_with_another_separator(cell, tags):
    learned = schema(["drama|kids", "drama", "kids|war, old", "war, old|drama"])
    (encoder,) = learned.encoders
    frame, listed = (pd.DataFrame({"x": [each]}) for each in (cell, tags))
    assert_array_equal(learned.encode(frame), learned.encode(listed))
    assert_array_equal(PlainTable(learned, {"x": cell}).values, learned.encode(listed))
    assert encoder.cell_text(cell) == encoder.cells(frame.x).distinct[0] == "\x1f".join(tags)


RANKS = ["junior", "senior", "lead", "chief", "trainee"]
FIELDS = ["data", "sales", "legal", "risk", "field", "web"]
ROLES = ["analyst", "clerk", "manager", "engineer", "agent"]
TITLES = [f"{rank} {field} {role}" for rank in RANKS for field in FIELDS for role in ROLES]


@pytest.mark.parametrize(
    ("values", "tag"),
    [
        (TITLES, "phrase"),
        (TITLES * 5, "phrase"),
        (["agree", "strongly agree", "disagree", "strongly disagree"] * 30, "category"),
        ([f"{'New ' * (at % 5 == 0)}Town{at}" for at in range(80)] * 3, "category"),
        ([f"Ward {at}" for at in range(80)] * 3, "category"),
    ],
)
def test_short_texts_that_share_words_are_phrases(values, tag):
    assert schema(values).encoders[0].tag == tag


def test_phrases_in_dicts_are_encoded_as_in_frames():
    learned = schema(TITLES)
    rows = [{"x": cell} for cell in (TITLES[3], "Senior  analyst", "unheard of", None, " ", 7)]
    frame = pd.DataFrame(rows)
    assert_array_equal(PlainTable(learned, rows).values, FrameTable(learned, frame).values)


@pytest.mark.filterwarnings("ignore::headstart.NewLevelWarning")
def test_a_new_title_is_known_by_its_words_and_an_old_one_by_itself(tmp_path):
    rng, new, odd = np.random.default_rng(0), ["chief web agent", "trainee web agent"], TITLES[0]
    titles = rng.choice([title for title in TITLES if title not in new] + [odd] * 10, 1500)
    X = pd.DataFrame({"firm": np.arange(1500) % 30, "title": titles})
    y = 2.0 * X.title.str.contains("chief") + 3 * (X.title == odd) + rng.normal(0, 0.5, 1500)
    model = hs.TransferRegressor(task="firm", effort="linear", random_state=0).fit(X, y)
    model.adapt({"firm": "a", "title": "web wizard"}, 0.0).save(tmp_path / "model")
    for each in hs.load(tmp_path / "model"), model.refresh():
        found = each.predict({"firm": ["b"] * 3, "title": [*new, odd]})
        assert found == pytest.approx([2, 0, 3], abs=0.7)
        assert each.labels("a").title.tolist() == ["web wizard"]
