"""Systems that lack a cache or OpenMP, and programs with threads of their own."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pytest
from simulated import people
from threadpoolctl import threadpool_info, threadpool_limits

import headstart as hs
from headstart.compute import serial_blas

PREDICT = """
import numpy, pandas, headstart
numpy.save("answers", headstart.load("model").predict_proba(pandas.read_csv("rows.csv")))
print(headstart.__file__)
"""


def test_an_install_with_nowhere_to_cache_predicts(tmp_path):
    """Files stand where the cache's folders would go, since permissions do not stop root."""
    package = tmp_path / "headstart"
    shutil.copytree(Path(hs.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    X, y = people(4)
    (model := hs.LearnedPriorLogistic("person").fit(X, y)).save(tmp_path / "model")
    X.to_csv(tmp_path / "rows.csv", index=False)
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    printed = subprocess.check_output(
        [sys.executable, "-c", PREDICT], cwd=tmp_path, env=os.environ | places, text=True
    )
    assert Path(printed.strip()).parent.samefile(package)
    assert not list(tmp_path.rglob("*.nbi"))
    np.testing.assert_allclose(np.load(tmp_path / "answers.npy"), model.predict_proba(X), atol=1e-6)


@pytest.fixture
def no_openmp(monkeypatch, tmp_path):
    """A LightGBM that fails to load as the real one does."""
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.syspath_prepend(tmp_path)


def test_missing_openmp_is_named_before_any_learning(no_openmp, monkeypatch, run):
    monkeypatch.setattr("headstart.methods.transfer.estimator.learn_prior", None)
    monkeypatch.setattr("headstart.cluster.fitting.count_tasks", None)
    X, y = people()
    with pytest.raises(OSError, match=r"brew install libomp.*libomp\.dylib"):
        hs.TransferClassifier("person").fit(X, y)
    with pytest.raises(OSError, match="brew install libomp"):
        hs.cluster.fit(hs.TransferClassifier("person"), dd.from_pandas(X.assign(y=y), 1))
    X.assign(y=y).to_csv("rows.csv", index=False)
    for command in (["fit", "-o", "model"], ["evaluate"]):
        said = run(*command, "rows.csv", "--task", "person", "--label", "y", status=2).err
        assert "brew install libomp" in said


def test_medium_effort_needs_no_openmp(no_openmp):
    X, y = people(6)
    assert hs.TransferClassifier("person", effort="medium").fit(X, y).score(X, y) > 0.6


def test_blas_is_restored_when_the_first_thread_in_is_the_first_out():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def second():
        with serial_blas():
            inside.set()
            first_left.wait()

    inside, first_left = threading.Event(), threading.Event()
    with threadpool_limits(2, "blas"):
        before = threads()
        with serial_blas():
            (thread := threading.Thread(target=second)).start()
            inside.wait()
            meanwhile = threads()
        first_left.set()
        thread.join()
        assert 1 in meanwhile
        assert threads() == before == {2}
