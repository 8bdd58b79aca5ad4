import numpy as np
import pytest

from nnlm.errors import NnlmError
from nnlm.store.cache import cached_array


def test_a_cache_that_cannot_be_written_names_the_way_out(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(NnlmError, match="XDG_CACHE_HOME"):
        cached_array("numbers", [], lambda: np.arange(3))
