import os

import numpy as np

from nnlm.store import cache
from nnlm.store.cache import cached_array, cached_arrays, cached_file


def test_a_home_that_cannot_be_written_gives_way_to_a_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(cache, "private_temporary_folder", lambda: tmp_path / "temporary")
    assert cached_array("numbers", [], lambda: np.arange(3)).tolist() == [0, 1, 2]
    assert len(list(tmp_path.glob("temporary/numbers/*.npy"))) == 1


def test_files_stay_while_they_fit_and_the_least_used_goes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 350)
    made = []

    def use(key):
        return cached_file(
            "models", key, lambda path: (made.append(key), path.write_bytes(bytes(100)))
        )

    for moment, key in enumerate("abcabc"):
        os.utime(use(key), (moment, moment))
    assert made == ["a", "b", "c"]
    use("a")
    assert sorted(file.name for file in use("d").parent.glob("?")) == ["a", "c", "d"]


def test_mapped_arrays_come_back_with_their_types(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    arrays = [np.int8([1, 2, 3]), np.zeros(0, np.int32), np.array([(1, 2.5)], "u8,f8")]
    found = cached_arrays("arrays", [], lambda: arrays, [array.dtype for array in arrays])
    assert [array.tolist() for array in found] == [array.tolist() for array in arrays]
    assert all(array.flags.aligned for array in found)
