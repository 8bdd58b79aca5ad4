import os
import subprocess
import sys

import pytest

MODULE = """
from nnlm.arrays.compiled import kernel

@kernel
def double(number):
    return 2 * number
"""
CALL = "from toy import double; print(double(21), sum(double.stats.cache_hits.values()))"


@pytest.fixture
def call_without_a_home(tmp_path):
    """Gives the kernel's result and whether it was cached. No folder can be made under a file."""
    (tmp_path / "toy.py").write_text(MODULE)
    (blocked := tmp_path / "__pycache__").touch()
    (tmp_path / "tmp").mkdir()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    env = os.environ | folders | {"TMPDIR": str(tmp_path / "tmp")}
    command = [sys.executable, "-c", CALL]
    return lambda: subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()


def test_kernels_are_kept_though_neither_source_nor_home_can_be_written(call_without_a_home):
    assert [call_without_a_home(), call_without_a_home()] == [["42", "0"], ["42", "1"]]


def test_a_temporary_folder_that_others_may_write_is_not_used(call_without_a_home, tmp_path):
    (shared := tmp_path / f"tmp/nnlm-cache-{os.getuid()}").mkdir()
    shared.chmod(0o777)
    assert call_without_a_home() == ["42", "0"]
    assert not list(shared.iterdir())
