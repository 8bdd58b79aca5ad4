import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors

from nnlm.store.location import Location
from nnlm.vectors import formats


def assert_all_formats_hold(stem, tokens, vectors):
    for suffix in ("txt", "bin"):
        loaded = KeyedVectors.load_word2vec_format(f"{stem}.{suffix}", binary=suffix == "bin")
        assert loaded.index_to_key == tokens
        np.testing.assert_array_equal(loaded.vectors, vectors)
    table = pq.read_table(f"{stem}.parquet").to_pydict()
    assert table == {"id": [*range(len(tokens))], "token": tokens, "vector": vectors.tolist()}


@pytest.mark.parametrize("numbers_per_batch", [1, 50, 1 << 20])
def test_every_format_gives_back_the_same_bits(numbers_per_batch, monkeypatch, tmp_path):
    monkeypatch.setattr(formats, "NUMBERS_PER_BATCH", numbers_per_batch)
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(23, 7)) * 10.0 ** random.integers(-30, 30, 7)).astype(np.float32)
    tokens = [f"词{number}👨‍👩‍👧" for number in range(23)]
    for suffix, write in formats.WRITERS.items():
        write(pa.array(tokens), vectors, Location.parse(tmp_path / f"v.{suffix}"))
    assert_all_formats_hold(tmp_path / "v", tokens, vectors)


def test_a_run_exports_its_vectors_with_awkward_dictionary_words(build, tmp_path):
    (tmp_path / "words").write_text("Nova Max\n*ST星澜\n阿尔法·贝塔\n", encoding="utf-8")
    text = "Nova Max发布了，*ST星澜和阿尔法·贝塔都上涨。\n" * 3
    settings = {"text__user_dict": str(tmp_path / "words"), "input__holdout": 0}
    run = build(text, "svd", out=tmp_path / "out", vocab__min_count=1, **settings)
    tokens = run.vocabulary.tokens.to_pylist()
    assert {"Nova▁Max", "*ST星澜", "阿尔法·贝塔"} <= set(tokens)
    assert run.vectors("svd").shape == (len(tokens), 128)
    assert_all_formats_hold(tmp_path / "out/latest/export/svd", tokens, run.vectors("svd"))
