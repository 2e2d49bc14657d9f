import subprocess
import sys

import pytest
import stress


@pytest.mark.parametrize("where", ["sqlite", "restart"])
def test_processes_share_a_database_while_one_is_killed(where, request):
    if where != "sqlite":
        request.getfixturevalue("server")  # skips if there is none
    printed = subprocess.check_output([sys.executable, stress.__file__, where, "6"], timeout=200)
    assert b"none lost or undone" in printed
