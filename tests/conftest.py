import copy
import functools

import pytest
from discovery import estimators, title
from hypothesis import settings
from simulated import people
from sklearn.base import clone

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
