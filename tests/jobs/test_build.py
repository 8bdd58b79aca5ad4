"""`nnlm.build`, which starts a Spark of its own for each build."""

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nnlm
from nnlm.corpus.in_memory import as_paths, save_texts
from nnlm.store.location import Location
from tests.nnlm.corpus.samples import as_text, lines_of, save

LINES = lines_of(200)


def test_texts_build_what_their_file_does_and_a_second_build_reuses_it(build, tmp_path, capsys):
    before = psutil.Process().children(recursive=True)
    settings = {"vocab.min_count": np.int64(1), "input": {"holdout": 0}}
    run = nnlm.build(LINES, tmp_path / "out", only=["vocab"], settings=settings)
    from_file = build(as_text(LINES), "vocab", vocab__min_count=1, input__holdout=0)
    assert run.table("vocab").to_table() == from_file.table("vocab").to_table()
    assert "vocab: done" in capsys.readouterr().err
    assert set(psutil.Process().children(recursive=True)) <= set(before)

    again = nnlm.build(iter(LINES), tmp_path / "out", only="vocab", settings=settings, quiet=True)
    assert again.published.id == run.published.id and not capsys.readouterr().err


def test_errors_are_exceptions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.txt", as_text(LINES))
    for corpus, options, message in [
        (["a.txt", "typo"], {}, "typo does not exist"),
        ("a.txt", {"only": ["svdd"]}, "Did you mean svd"),
        (LINES, {"settings": {"svd.dims": 3}}, "Did you mean svd.dim"),
        ([], {}, "empty"),
        ([["我们", "今天"]], {}, "Join tokens"),
        (["我们", 3], {}, "must be strings"),
        (pa.table({"id": [1], "body": ["我们"]}), {}, "the fields are 'id', 'body'"),
    ]:
        with pytest.raises(nnlm.NnlmError, match=message):
            nnlm.build(corpus, "out", **options)


def test_paths_are_told_from_texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "news/a", "")
    for paths in (["news"], ["news/*"], ["gone.jsonl.gz"], ["s3://bucket/x"], [tmp_path / "x"]):
        assert as_paths(paths) == list(map(str, paths))
    for texts in (LINES, ["和/或"], ["news", "好", "."], ["https://example.com/a.html"], [""]):
        assert as_paths(texts) is None


def test_tables_and_columns_give_just_their_text(tmp_path):
    texts = ["我们", None, "今天"]
    for corpus in (
        pa.table({"id": [1, 2, 3], "text": texts}),
        pa.record_batch({"body": pa.array(texts).dictionary_encode()}),
        pa.chunked_array([texts[:1], texts[1:]], pa.string_view()),
        pa.array(texts),
        pa.array(texts, pa.string_view()).dictionary_encode(),
        {"text": texts},
        np.array(["我们", "", "今天"]),
    ):
        file, reading = save_texts(corpus, ["text"], Location.parse(tmp_path))
        (name,) = reading["input.text_field"]
        assert pq.read_table(file.path).to_pydict() == {name: ["我们", "", "今天"]}
