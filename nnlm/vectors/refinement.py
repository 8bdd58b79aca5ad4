"""From a model's own row for each word to its word vector.

The row of a rare word is mostly noise. So each is joined by what the words near it say (Khodak et
al. 2018), by what its next neighbours predict of it, by its Chinese characters, and by the word
that it is made from.
"""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from nnlm.vectors.characters import Characters
from nnlm.vectors.contexts import Contexts
from nnlm.vectors.derivation import Derivations
from nnlm.vectors.geometry import need_of, normalized, predicted, reduced, turned_to, whitened

NEARBY_WEIGHT, NEIGHBOUR_WEIGHT = 0.7, 0.6
CHARACTER_WEIGHT, LONE_CHARACTER_WEIGHT = 0.3, 0.3
# Contexts are gathered from no more text than this.
MOST_TOKENS = 150_000_000


# BLAS threads wait for each other by spinning, which is very slow on a busy machine.
@threadpool_limits.wrap(1, "blas")
def refine(
    rows: np.ndarray, tokens: Sequence[str], counts: np.ndarray, contexts: Contexts
) -> np.ndarray:
    """A float32 vector of length 1 for each of `rows`."""
    need = need_of(counts)[:, None]
    own = whitened(rows, counts, 0)
    nearby = whitened(normalized(contexts.sums(own)), counts, 1)
    vectors = whitened(own + NEARBY_WEIGHT * need * nearby, counts, 0.1)
    by_neighbours = whitened(predicted(vectors, contexts.by_place(own, counts), counts), counts, 1)
    vectors = normalized(vectors + NEIGHBOUR_WEIGHT * by_neighbours)

    characters, derivations = Characters(tokens), Derivations(vectors, tokens, counts)
    spelt = normalized(characters.of_words @ characters.meanings(vectors, counts))
    is_lone = np.array([len(token) == 1 for token in tokens], np.float32)[:, None]
    vectors = normalized(
        vectors + (CHARACTER_WEIGHT * need + LONE_CHARACTER_WEIGHT * is_lone) * spelt
    )
    return normalized(vectors + derivations.of(vectors))


@threadpool_limits.wrap(1, "blas")
def with_word_order(rows: np.ndarray, counts: np.ndarray, contexts: Contexts) -> np.ndarray:
    """Rows made from unordered windows know a word's topic. This adds what kind of word it is.

    Two steps of subspace iteration on the neighbours' PPMI, which start from the rows.
    """
    topics = kinds = whitened(normalized(rows), counts, 0.3)
    for _ in range(2):
        kinds = reduced(contexts.by_place(kinds, counts), counts, 0.5, rows.shape[1])
    return topics + turned_to(topics, kinds, counts)
