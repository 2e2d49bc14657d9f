"""A model file among other users, long names, permissions and readers."""

import os
import pkgutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from simulated import people

import headstart as hs
from headstart.files import atomic

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")


@pytest.fixture(scope="module")
def model():
    return hs.LearnedPriorLogistic("person").fit(*people(3))


def test_any_user_can_open_the_lock(tmp_path):
    before = os.umask(0o077)
    try:
        with hs.locked(tmp_path / "model"):
            assert stat.S_IMODE((tmp_path / ".model.lock").stat().st_mode) == 0o666
    finally:
        os.umask(before)


def test_two_users_take_turns(model):
    if os.geteuid():
        pytest.skip("only root can act as two users")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        model.save(path := Path(folder, "model"))
        path.chmod(0o666)
        # Root goes first, and so does the late imports, from folders that others may not read.
        for user in (0, 60001, 60002, 60001):
            rows = people(1, 2, prefix=f"user{user}-")
            os.seteuid(user)
            try:
                with hs.locked(path):
                    hs.load(path).adapt(*rows).save(path)
            finally:
                os.seteuid(0)
        assert hs.load(path).labels().person.value_counts()[
            ["user60001-0", "user60002-0"]
        ].tolist() == [4, 2]
        os.chown(path, 60001, 60003)
        model.save(path)
        assert (path.stat().st_uid, path.stat().st_gid) == (60001, 60003)


@pytest.mark.parametrize("name", ["模" * 81 + ".headstart", "a" + "模" * 84, "m" * 255], ids=len)
def test_the_longest_names(model, tmp_path, name):
    with hs.locked(tmp_path / name):
        model.save(tmp_path / name)
    assert hs.load(tmp_path / name).tasks_.tolist() == ["p0", "p1", "p2"]


def test_a_read_only_model_is_not_replaced(model, run):
    model.save(path := Path("model"))
    path.chmod(0o444)
    before, (X, y) = path.read_bytes(), people(1, prefix="new")
    X.assign(buys=y).to_csv("new.csv", index=False)
    with pytest.raises(PermissionError, match="read-only"):
        hs.load(path).adapt(X, y).save(path)
    assert "model: The file is read-only" in run("adapt", path, "new.csv", status=2).err
    run("adapt", path, "new.csv", "-o", "copy")
    assert "new0" in hs.load("copy").tasks_
    assert path.read_bytes() == before


@pytest.mark.parametrize("refusals", [3, 100])
def test_a_rename_is_retried_for_a_while(model, tmp_path, monkeypatch, refusals):
    def replace(draft, target, real=os.replace):
        if len(pauses) < refusals:
            raise PermissionError(13, "Access is denied")
        real(draft, target)

    (path := tmp_path / "model").write_text("old")
    pauses = []
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(atomic.time, "sleep", pauses.append)
    if refusals == 3:
        model.save(path)
        assert len(hs.load(path).tasks_) == 3
    else:
        with pytest.raises(PermissionError, match="Access is denied"):
            model.save(path)
        assert path.read_text() == "old"
    assert sum(pauses) < 2
    assert list(tmp_path.iterdir()) == [path]


def test_the_file_is_synced_before_the_rename_and_the_folder_after(model, tmp_path, monkeypatch):
    path, synced = tmp_path / "model", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    model.save(path)
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


SAVE_SLOWLY = """
import runpy, sys
with runpy.run_path(sys.argv[1])["replacing"]("model") as file:
    file.write(b"private")
    file.flush()
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("command", [("forget", "model", "p0"), ("refresh", "model")])
def test_a_killed_saves_draft_is_removed_and_a_running_ones_is_not(model, run, command):
    model.save("model")
    (unrelated := Path(".model.old.0123abcd.tmp")).touch()
    save, pipes = [sys.executable, "-c", SAVE_SLOWLY, atomic.__file__], {"stdin": -1, "stdout": -1}
    with subprocess.Popen(save, **pipes) as killed, subprocess.Popen(save, **pipes) as running:
        killed.stdout.readline(), running.stdout.readline()
        killed.kill(), killed.wait()
        assert len(list(Path().glob("*.tmp"))) == 3
        run(*command)
        assert len(list(Path().glob("*.tmp"))) == 2
        running.communicate(b"\n")
    assert Path("model").read_bytes() == b"private"
    assert list(Path().glob("*.tmp")) == [unrelated]


@pytest.mark.parametrize("step", ["fcntl.flock", "headstart.files.atomic.publish"])
def test_a_save_outlasts_another_just_before_its_lock_or_rename(model, tmp_path, monkeypatch, step):
    def save_first(*arguments):
        monkeypatch.undo()
        model.save(path)
        pkgutil.resolve_name(step)(*arguments)

    monkeypatch.setattr(step, save_first)
    with atomic.replacing(path := tmp_path / "model") as file:
        file.write(b"last")
    assert path.read_bytes() == b"last" and list(tmp_path.iterdir()) == [path]
