import numpy as np
import pyarrow as pa
import pytest

from nnlm.text.numbering import numbered


@pytest.mark.parametrize("seed", range(5))
def test_tokens_are_numbered_as_arrow_does_it(seed):
    draw = np.random.default_rng(seed)
    chunks = [
        pa.array([f"词{n}" * (n % 7) for n in draw.zipf(1.2, size) % 9999], pa.large_string())[1:]
        for size in draw.choice([0, 3, 40, 2000], 12)
    ]
    tokens = pa.chunked_array(chunks)
    assert numbered(tokens).equals(tokens.combine_chunks().dictionary_encode())
