import os

import pytest

from jobs.sources import corpus_sources
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from tests.nnlm.corpus.samples import save


def names_by_split(**places):
    settings = Settings.from_keys({f"input.{key}": str(place) for key, place in places.items()})
    files = corpus_sources(settings).files
    return {split: [file.location.name for file in files[split]] for split in files}


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_test_file_stays_out_of_training_under_any_name(tmp_path, link):
    save(tmp_path / "corpus/a.txt", "a")
    link(save(tmp_path / "corpus/b.txt", "b"), tmp_path / "test.txt")
    found = names_by_split(paths=tmp_path / "corpus", test=tmp_path / "test.txt")
    assert found == {"train": ["a.txt"], "valid": [], "test": ["test.txt"]}
    with pytest.raises(NnlmError, match="none is left to train"):
        names_by_split(paths=tmp_path / "corpus/b.txt", valid=tmp_path / "test.txt")


def test_a_linked_folder_is_the_same_folder(tmp_path):
    save(tmp_path / "corpus/a.txt", "a")
    save(tmp_path / "corpus/b.txt", "b")
    (tmp_path / "current").symlink_to("corpus")
    found = names_by_split(paths=tmp_path / "current", valid=tmp_path / "corpus/b.txt")
    assert found["train"] == ["a.txt"]
