import numpy as np
import pyarrow as pa
import pytest

from nnlm.ngram import arpa
from nnlm.ngram.model_tables import ModelPart, ModelRows


@pytest.mark.parametrize("highest", [2, 3])
def test_lines_hold_their_words_and_numbers_in_the_planned_size(highest):
    draw = np.random.default_rng(0)
    tokens = ["字" * (length // 3) + "x" * (length % 3) for length in range(1, 40)]
    count = 2 * arpa.CHUNK_ROWS + 5
    words = list(draw.integers(len(tokens), size=(2, count), dtype=np.int32))
    numbers = -draw.exponential(5, (2, count)).astype(np.float32)
    numbers[:, :7] = [0, -9.9999999, -10, -1e-9, 0.25, 1e-9, 12.5]

    lines = arpa.ArpaWriter(pa.array(tokens), highest).lines(ModelRows(words, *numbers))
    text = b"".join(chunk.tobytes() for chunk in lines)
    token_bytes = sum(len(tokens[word].encode()) for column in words for word in column)
    assert len(text) == arpa.text_bytes(ModelPart(2, 0, count, token_bytes), highest)
    fields = [line.split("\t") for line in text.decode().splitlines()]
    assert [line.pop(1) for line in fields] == [
        f"{tokens[a]} {tokens[b]}" for a, b in zip(*words, strict=True)
    ]
    np.testing.assert_allclose(
        np.array(fields, float).T, numbers[: highest - 1], atol=1e-6, rtol=1e-6
    )
