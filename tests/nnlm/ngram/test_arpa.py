import numpy as np
import pyarrow as pa

from nnlm.ngram import arpa
from nnlm.ngram.model_tables import ModelRows


def test_lines_hold_their_words_and_numbers_in_the_planned_size():
    draw = np.random.default_rng(0)
    tokens = ["字" * (length // 3) + "x" * (length % 3) for length in range(1, 40)]
    count = 2 * arpa.CHUNK_ROWS + 5
    words = list(draw.integers(len(tokens), size=(2, count), dtype=np.int32))
    numbers = -draw.exponential(5, (2, count)).astype(np.float32)
    numbers[:, :7] = [0, -9.9999999, -10, -1e-9, 0.25, 1e-9, 12.5]

    numbers[1, draw.random(count) < 0.3] = 0
    rows = ModelRows(words, *numbers)
    lines = arpa.ArpaWriter(pa.array(tokens)).lines(rows)
    text = b"".join(chunk.tobytes() for chunk in lines)
    lengths = np.array([len(token.encode()) for token in tokens])
    assert len(text) == arpa.text_bytes(arpa.measured_part(rows, 0, lengths))
    fields = [line.split("\t") for line in text.decode().splitlines()]
    assert [line.pop(1) for line in fields] == [
        f"{tokens[a]} {tokens[b]}" for a, b in zip(*words, strict=True)
    ]
    assert [len(line) == 2 for line in fields] == (numbers[1] != 0).tolist()
    written = np.array([[*line, 0][:2] for line in fields], float)
    np.testing.assert_allclose(written.T, numbers, atol=1e-6, rtol=1e-6)
