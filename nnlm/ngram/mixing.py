"""Linear interpolation of back-off models, as SRILM's `ngram -mix-lm` does it.

Each n-gram of any model gets the weighted sum of their probabilities for it, and the back-off
weights are made anew. A model gives nothing to a word that it does not know.
"""

from collections.abc import Sequence

import numpy as np

from nnlm.ids.special import BOS, FIRST_WORD, UNK
from nnlm.ngram.arpa_lines import LOG_ZERO
from nnlm.ngram.tree import Model, Tree, normalized
from nnlm.store.results import Vocab

# New text holds more unknown words than training left out. This power of their number gives one of
# them about the probability that spelling gives it.
UNSEEN_POWER = 1.3
# More of the unigrams' sum than this is not missing through rounding.
_MISSING = 1e-4
_MOST_STEPS, _SETTLED = 1000, 1e-7


def unknown_words_of(vocab: Vocab) -> int:
    """How many words the exported `<unk>` is one of.

    A reader of the file cannot spell, and would find every unknown word as likely as all of them
    together. A decoder that brought its own lexicon expects just that class.
    """
    left_out = vocab.types - (vocab.size - FIRST_WORD)
    return 1 if vocab.min_count is None else round(max(left_out, 1) ** UNSEEN_POWER)


def unknown_words_in(log_unigrams: np.ndarray) -> float:
    """The same for a file, from what its unigrams lack of 1."""
    unigrams = 10 ** log_unigrams.astype(np.float64)
    missing = 1 - unigrams.sum() + (unigrams[BOS] == 1)
    is_one_word = log_unigrams[UNK] > LOG_ZERO and missing > max(_MISSING, unigrams[UNK] / 2)
    return float(1 + missing / unigrams[UNK]) if is_one_word else 1.0


def fit_weights(probabilities: np.ndarray) -> np.ndarray:
    """By EM, from a row for each model with a column for each token.

    Each model counts one token more, so that none of its words ends with no probability at all.
    """
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(_MOST_STEPS):
        shares = weights * (probabilities @ (1 / (weights @ probabilities))) + 1
        before, weights = weights, shares / shares.sum()
        if abs(weights - before).max() < _SETTLED:
            break
    return weights


def mixed(tree: Tree, probabilities: Sequence[np.ndarray], weights: Sequence[float]) -> Model:
    """Of each model's probabilities for all rows. A word that none has is as rare as the rarest."""
    total = np.zeros(len(tree.words), np.float32)
    for each, weight in zip(probabilities, weights, strict=True):
        total += np.float32(weight) * each
    unigrams = total[: tree.offsets[1]]
    words = unigrams[FIRST_WORD:]
    words[words == 0] = unigrams[unigrams > 0].min()
    unigrams /= unigrams.sum(dtype=np.float64)
    return normalized(tree, total)
