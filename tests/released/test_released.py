"""Programs and model files of every release keep working."""

import json
import re
import zipfile

import diners
import numpy as np
import pytest
from discovery import estimators, title
from interface import HERE, command_line, python_interface
from numpy.testing import assert_allclose
from recipes import replay

import headstart as hs
from headstart.records import Tagged

RELEASED = json.loads((HERE / "interface.json").read_text())
MODELS = sorted(HERE.glob("format*/*.headstart"))
DINERS = sorted(HERE.glob("format*/diners/*.headstart"))


def test_released_names_arguments_and_flags_remain():
    current = python_interface() | command_line()
    assert not RELEASED.keys() - current.keys()
    for name, parts in RELEASED.items():
        # A flag that now takes any value still takes each of its old choices.
        lost = {part for part in parts if part.rpartition(" ")[0] not in current[name]}
        # An argument that may now be left out may still be given.
        lost -= {part.replace(" *", " +") for part in current[name]}
        assert not lost - set(current[name]), name
        if not name.startswith("$"):
            added = set(current[name]) - set(parts)
            assert all("=" in argument for argument in added), f"{name} needs a new argument"


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_saved_models_predict_as_recorded(path, tmp_path):
    recorded = np.loadtxt(path.with_suffix(".txt"))
    assert_allclose(replay(hs.load(path)), recorded, atol=1e-7)
    hs.load(path).save(tmp_path / "again")
    assert_allclose(replay(hs.load(tmp_path / "again")), recorded, atol=1e-7)


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@pytest.mark.parametrize("path", DINERS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_saved_models_of_numbers_and_rich_columns_predict_as_recorded(path, tmp_path):
    hs.load(path).save(tmp_path / "again")
    for model in hs.load(path), hs.load(tmp_path / "again"):
        # Text is projected in single precision, whose last digits differ between machines.
        found = diners.replay(model, path.stem)
        recorded = np.loadtxt(path.with_suffix(".txt"))
        if path.match("format2/*/amount-*"):  # its means had a tail that no label had shown
            assert_allclose(found[:, 0], recorded[:, 0], rtol=0.02)
            found, recorded = found[:, 1:], recorded[:, 1:]
        # In time, a change with a probability under about 1% is no longer averaged in.
        slack = 0.02 if getattr(model, "order", None) and path.match("format2/*/*") else 1e-4
        assert_allclose(found, recorded, rtol=slack, atol=slack)


def test_every_stage_encoder_and_likelihood_is_in_a_saved_model():
    saved = set()
    for path in MODELS + DINERS:
        with zipfile.ZipFile(path) as archive:
            saved |= set(re.findall(r'"tag": ?"([^"]+)"', archive.read("model.json").decode()))
    kinds = (kind for family in Tagged.__subclasses__() for kind in family.by_tag.values())
    assert {kind.tag for kind in kinds if kind.__module__.startswith("headstart.")} <= saved


def test_every_estimator_has_a_saved_model():
    assert {title(hs.load(path)) for path in MODELS} >= set(map(title, estimators("person")))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_first_format_is_kept_with_every_stage(classes):
    models = map(hs.load, HERE.glob(f"format1/transfer*-{classes}.headstart"))
    assert {stage for model in models for stage in model.stages_} == {
        "linear effects",
        "level effects",
        "smooth effects",
        "interactions",
        "trees",
        "groups of tasks",
        "correction",
        "guard",
    }
