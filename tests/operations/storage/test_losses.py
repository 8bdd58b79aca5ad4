"""A corpus that vanishes does not replace a good run, and failed runs leave nothing for good."""

import gzip
from pathlib import Path

import pytest

import nnlm
from jobs.operations.cleaning import clean
from nnlm.errors import NnlmError
from nnlm.store.history import open_output, roll_back
from nnlm.store.runs import list_runs
from tests.operations.processes import write_corpus


@pytest.fixture
def files(night):
    return [write_corpus(night.corpus / f"{n}.txt", n, sentences=200) for n in range(10)]


def test_a_corpus_that_has_mostly_vanished_is_refused_by_default(night, files):
    night("vocab", keep_runs=1)
    for file in files[:4]:
        file.unlink()
    good = night("vocab", keep_runs=1)
    assert "evaluate" not in good.stages
    for file in files[4:9]:
        file.unlink()
    for _ in range(2):
        with pytest.raises(NnlmError, match=r"shrunk by 8\d%.* tokens in 6 file.*gate.max_shrink"):
            night("vocab", keep_runs=1)
    assert nnlm.load(str(night.output)).published.id == good.published.id
    assert len(good.vocabulary) > 50

    roll_back(open_output(str(night.output)), list_runs(night.output)[0].id)
    assert night("vocab").outcome.is_latest


def test_files_that_a_shell_no_longer_lists_count_as_lost(build, night, files):
    settings = {"out": night.output, "text__tokenizer": "whitespace"}
    build(files, "vocab", **settings)
    assert build(files[:4], "vocab", **settings).outcome.is_latest  # The user's choice.
    for file in files[1:]:
        file.unlink()
    with pytest.raises(NnlmError, match="shrunk by 7"):
        build(files[:1], "vocab", **settings)


def test_the_same_text_in_fewer_bytes_or_tokens_has_not_shrunk(night, files):
    night("vocab", text__tokenizer="char")
    assert night("vocab").outcome.is_latest
    for file in files:
        file.with_suffix(".txt.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert night("vocab").outcome.is_latest


@pytest.mark.parametrize("store", ["disk", "s3"], indirect=True)
def test_cleaning_frees_all_that_refused_inputs_left(night):
    def stored():
        return (night.output / "stages").file_sizes()

    def refuse(seed):
        text = write_corpus(night.corpus / "2.txt", seed).read_bytes()
        (night.corpus / "2.txt").unlink()
        (night.corpus / "2.txt.gz").write_bytes(gzip.compress(text + b"\xff\xfe\n" * 500))
        with pytest.raises(NnlmError, match="error_budget"):
            night("vocab", input__encoding="utf-8", spark__task_memory_mb=4)
        (night.corpus / "2.txt.gz").unlink()

    refuse(0)
    assert not [name for name in stored() if "scratch" in name and "rejected" not in name]
    clean(open_output(str(night.output)), keep=3)
    assert stored() == {}
    night("vocab")
    before = stored()
    for seed in (1, 2):
        refuse(seed)
    freed, waste = clean(open_output(str(night.output)), keep=3, dry_run=True), stored()
    sizes = [size for file, size in freed.files.items() if "/stages/" in file.key]
    assert sum(sizes) == sum(waste.values()) - sum(before.values()) > 0
    clean(open_output(str(night.output)), keep=3)
    assert stored() == before
    assert not list(Path(night.output.key).glob("stages/*/scratch*"))
