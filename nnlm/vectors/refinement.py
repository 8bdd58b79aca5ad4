"""From a model's own row for each word to its word vector.

The row of a rare word is mostly noise. So each is joined by what the words near it say (Khodak et
al. 2018), by what its next neighbours predict of it, by its Chinese characters, and by the word
that it is made from. The weights were chosen on the sets in docs/benchmarks.md.
"""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from nnlm.text.word_classes import is_name
from nnlm.vectors.characters import Characters
from nnlm.vectors.contexts import Contexts
from nnlm.vectors.derivation import Derivations
from nnlm.vectors.geometry import (
    local_means,
    need_of,
    normalized,
    predicted,
    reduced,
    turned_to,
    whitened,
    whitening,
)
from nnlm.vectors.prediction import sharpened

NEARBY_WEIGHT, NEIGHBOUR_WEIGHT, SHARED_WEIGHT = 0.7, 0.6, 0.35
CHARACTER_WEIGHT, LONE_CHARACTER_WEIGHT = 0.4, 0.3
# Characters count this much more for a word never seen, and half of it for one seen `RARE` times.
RARE_CHARACTER_WEIGHT, RARE = 0.8, 50
# The spelling of a name says little: 巴黎 has nothing to do with 巴西 or 黎明.
NAME_SHARE = 0.3
EVIDENCE_WEIGHT, HALF_KNOWN = 0.4, 200
# A shorter vector cannot spare a direction.
FEWEST_FOR_EVIDENCE = 32
# Contexts are gathered from no more text than this.
MOST_TOKENS = 150_000_000


# BLAS threads wait for each other by spinning, which is very slow on a busy machine.
@threadpool_limits.wrap(1, "blas")
def refine(
    rows: np.ndarray, tokens: Sequence[str], counts: np.ndarray, contexts: Contexts
) -> np.ndarray:
    """A float32 vector of length 1 for each of `rows`."""
    vectors = sharpened(_with_contexts(rows, counts, contexts), counts, contexts)
    vectors = _with_spelling(_set_apart(vectors, counts), tokens, counts)
    return _with_evidence(vectors, counts) if rows.shape[1] >= FEWEST_FOR_EVIDENCE else vectors


@threadpool_limits.wrap(1, "blas")
def with_word_order(rows: np.ndarray, counts: np.ndarray, contexts: Contexts) -> np.ndarray:
    """Rows made from unordered windows know a word's topic. This adds what kind of word it is.

    Two steps of subspace iteration on the neighbours' PPMI, which start from the rows.
    """
    topics = kinds = whitened(normalized(rows), counts, 0.3)
    for _ in range(2):
        kinds = reduced(contexts.by_place(kinds, counts), counts, 0.5, rows.shape[1])
    return topics + turned_to(topics, kinds, counts)


def _with_contexts(rows: np.ndarray, counts: np.ndarray, contexts: Contexts) -> np.ndarray:
    own = whitened(rows, counts, 0)
    nearby = whitened(normalized(contexts.sums(own)), counts, 1)
    vectors = whitened(own + NEARBY_WEIGHT * need_of(counts)[:, None] * nearby, counts, 0.1)
    by_neighbours = whitened(predicted(vectors, contexts.by_place(own, counts), counts), counts, 1)
    return normalized(vectors + NEIGHBOUR_WEIGHT * by_neighbours)


def _set_apart(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """All countries lie close together. With less of what they share, each one's own part tells."""
    return whitened(vectors - SHARED_WEIGHT * local_means(vectors), counts, 0.5)


def _with_spelling(vectors: np.ndarray, tokens: Sequence[str], counts: np.ndarray) -> np.ndarray:
    characters, derivations = Characters(tokens), Derivations(vectors, tokens, counts)
    is_lone = np.array([len(token) == 1 for token in tokens], np.float32)[:, None]
    trust = np.where(list(map(is_name, tokens)), NAME_SHARE, 1).astype(np.float32)[:, None]
    spelt = normalized(characters.of_words @ characters.meanings(vectors, counts))
    rarity = (RARE / (counts + RARE)).astype(np.float32)[:, None]
    weights = CHARACTER_WEIGHT + RARE_CHARACTER_WEIGHT * rarity + LONE_CHARACTER_WEIGHT * is_lone
    vectors = normalized(vectors + trust * weights * spelt)
    need = (1 + need_of(counts)[:, None]) / 2
    return normalized(vectors + trust * need * derivations.of(vectors))


def _with_evidence(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The direction that says least comes to say how well a word is known.

    Among so many rare words, some lie near any point by chance. This sets them a little further
    from the well known words, and no further from each other.
    """
    weakest = whitening(vectors, counts, 0)[1][:, -1]
    evidence = (EVIDENCE_WEIGHT * counts / (counts + HALF_KNOWN)).astype(np.float32)
    rest = normalized(vectors - np.outer(vectors @ weakest, weakest))
    return normalized(rest + np.outer(evidence, weakest))
