"""Turns the default network's embedding table into word vectors.

A language model's row says where in a sentence a word fits, and the row of a rare word is mostly
noise. So each row is joined by two means of other rows: of the words that occur around it, which
tell its topic (Khodak et al. 2018), and of the words that share its Chinese characters.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import regex
import torch
from torch import Tensor
from torch.nn.functional import normalize

from nnlm.arrays.compiled import add_multiple, kernel
from nnlm.ids.special import EOS, FIRST_WORD
from nnlm.neural.windows import CHUNK_LENGTH, RowGroup, read_row_group

CONTEXT_WEIGHT, CHARACTER_WEIGHT = 0.7, 0.25
# A frequent word's own row is well trained: at this frequency it borrows half as much.
WELL_TRAINED = 1e-4
HALF_WINDOW = 10
# As in word2vec, a word more frequent than this is mostly passed over, which widens the window.
SUBSAMPLING = 5e-5
# Context vectors are gathered from about as much text as training saw, within these bounds.
FEWEST_TOKENS, MOST_TOKENS = 25_000_000, 250_000_000
HAN = regex.compile(r"\p{Han}")


def refine_vectors(
    table: Tensor, vocab: pa.Table, row_groups: Sequence[RowGroup], trained: int
) -> Tensor:
    """A vector of length 1 for each row of `table`, after `trained` tokens of these row groups."""
    wanted = min(max(trained, FEWEST_TOKENS), MOST_TOKENS)
    row_groups = row_groups[:: max(sum(row_group.tokens for row_group in row_groups) // wanted, 1)]
    counts = torch.tensor(vocab["count"].to_numpy() + 1.0, dtype=torch.float32)
    need = (WELL_TRAINED / (WELL_TRAINED + counts / counts.sum()))[:, None]
    own = _whiten(table, counts, power=0)
    contexts = _whiten(normalize(sum_contexts(own, counts, row_groups)), counts, power=1)
    vectors = _whiten(own + CONTEXT_WEIGHT * need * contexts, counts, power=0.2)
    characters = sum_characters(vectors * counts.log()[:, None], vocab["token"].to_pylist())
    return normalize(vectors + CHARACTER_WEIGHT * need * normalize(characters))


def _whiten(vectors: Tensor, counts: Tensor, power: float) -> Tensor:
    """Centre, even out the directions (fully at power 1) without turning them, and normalise."""
    weights = (counts.sqrt() / counts.sqrt().sum())[:, None]
    centred = vectors - (weights * vectors).sum(0)
    variances, directions = torch.linalg.eigh((weights * centred).T @ centred)
    scales = (variances + 1e-4 * variances.max() + 1e-12) ** (-power / 2)
    return normalize(centred @ ((directions * scales) @ directions.T))


def sum_contexts(vectors: Tensor, counts: Tensor, row_groups: Sequence[RowGroup]) -> Tensor:
    """For each word, the sum of the vectors of the words near it in its sentences."""
    chances = (SUBSAMPLING * counts.sum() / counts).sqrt().numpy()
    chances[:FIRST_WORD] = 0
    sums, random = torch.zeros_like(vectors), np.random.default_rng(0)
    for row_group in row_groups:
        ids = read_row_group(row_group)[0][:, -CHUNK_LENGTH:].ravel()
        kept = random.random(len(ids)) < chances[ids]
        _add_contexts(sums.numpy(), vectors.numpy(), ids[kept], np.cumsum(ids == EOS)[kept])
    return sums


@kernel
def _add_contexts(
    sums: np.ndarray, vectors: np.ndarray, ids: np.ndarray, sentences: np.ndarray
) -> None:
    """The window's sum moves along with it, so each word is added once and taken out once."""
    window = np.zeros(vectors.shape[1], vectors.dtype)
    start = end = 0
    for here in range(len(ids)):
        if here and sentences[here] != sentences[here - 1]:
            window[:], start = 0, here
        while end < min(len(ids), here + HALF_WINDOW + 1) and sentences[end] == sentences[here]:
            add_multiple(window, np.float32(1), vectors[ids[end]])
            end += 1
        if here - start > HALF_WINDOW:
            add_multiple(window, np.float32(-1), vectors[ids[start]])
            start += 1
        total, own = sums[ids[here]], vectors[ids[here]]
        for column in range(len(total)):
            total[column] += window[column] - own[column]


def sum_characters(vectors: Tensor, tokens: list[str]) -> Tensor:
    """For each word, the sum over its Han characters of the direction of all words with them."""
    numbers: dict[str, int] = {}
    pairs = [
        (word, numbers.setdefault(character, len(numbers)))
        for word, token in enumerate(tokens)
        for character in dict.fromkeys(HAN.findall(token))
    ]
    words, characters = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T.contiguous()
    meanings = vectors.new_zeros(len(numbers), vectors.shape[1])
    meanings = normalize(meanings.index_add_(0, characters, vectors[words]))
    return torch.zeros_like(vectors).index_add_(0, words, meanings[characters])
