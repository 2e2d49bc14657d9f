import copy
import functools
import os

import postgres
import pytest
from discovery import estimators, title
from hypothesis import settings
from simulated import people
from sklearn.base import clone

import headstart as hs
from headstart.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

ESTIMATORS = {title(estimator): estimator for estimator in estimators("person")}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return clone(ESTIMATORS[request.param])


@functools.cache
def _fitted(name):
    return clone(ESTIMATORS[name]).fit(*people())


@pytest.fixture
def fitted(estimator):
    return copy.deepcopy(_fitted(title(estimator)))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder. Returns its standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        returned = main([str(word) for word in words])
        captured = capsys.readouterr()
        assert returned == status, captured.err
        return captured

    return run


@pytest.fixture(scope="session")
def server():
    if postgres.programs() is None:
        if os.environ.get("HEADSTART_NEEDS_SERVERS"):
            pytest.fail("PostgreSQL's server is not installed.")
        pytest.skip("PostgreSQL's server is not installed, so its tests did not run.")
    with postgres.Server() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """An empty database."""
    if request.param == "postgresql":
        return request.getfixturevalue("server").empty_database()
    return f"sqlite:///{tmp_path / 'people.db'}"


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def housed(request, tmp_path):
    """Puts a copy of a model in a store. Returns two handles on it, as two processes would have."""

    def house(model, **options):
        if request.param == "memory":
            return [copy.deepcopy(model)] * 2
        url = f"sqlite:///{tmp_path / 'people.db'}"
        if request.param == "postgresql":
            url = request.getfixturevalue("server").empty_database()
        model.save(url, overwrite=True)
        return hs.connect(url, **options), hs.connect(url, **options)

    return house
