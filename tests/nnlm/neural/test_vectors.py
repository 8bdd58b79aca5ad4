import numpy as np
import torch

from nnlm.ids.special import EOS, FIRST_WORD
from nnlm.neural import vectors
from nnlm.neural.windows import list_row_groups
from tests.nnlm.neural.toy import WORDS, toy_job, toy_stream


def test_a_context_vector_is_the_sum_over_a_window_inside_the_sentence(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "SUBSAMPLING", 1.0)
    stream, rows = toy_stream(5000), torch.randn(FIRST_WORD + WORDS, 4).double()
    expected = torch.zeros_like(rows)
    for sentence in np.split(stream, np.flatnonzero(stream == EOS)):
        words = sentence[sentence >= FIRST_WORD]
        for here, word in enumerate(words):
            window = words[max(0, here - vectors.HALF_WINDOW) : here + vectors.HALF_WINDOW + 1]
            expected[word] += rows[window].sum(0) - rows[word]
    job = toy_job(tmp_path, stream)
    row_groups = list_row_groups(job.windows, job.shards["train"])
    torch.testing.assert_close(
        vectors.sum_contexts(rows, torch.ones(len(rows)), row_groups), expected
    )


def test_only_han_characters_have_character_vectors():
    found = vectors.sum_characters(torch.eye(5), ["北京", "南京", "爸爸", "ab", "bc"])
    shared = 0.5**0.5
    expected = torch.block_diag(torch.eye(2) + shared, torch.ones(1, 1), torch.zeros(2, 2))
    torch.testing.assert_close(found, expected)
