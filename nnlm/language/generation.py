"""Text drawn from a model, a word at a time."""

from itertools import pairwise

import numpy as np

from nnlm.arrays.ranking import highest
from nnlm.ids.special import EOS, UNK
from nnlm.language.scoring import Scorer

MOST_TOKENS = 100
# The long tail is mostly smoothing, and one word from it derails a sentence (Holtzman et al. 2020).
CHOICES = 40
# The caches favour what was just said, which in their own text ends in a loop. So a word is this
# much less likely, in nats, for each time that it was drawn, and no pair of words comes twice.
REPEAT_PENALTY = 1.5


def continuation(
    scorer: Scorer, stream: np.ndarray, unknown: np.ndarray, seed: int | None
) -> list[int]:
    """The ids that end the last sentence of `stream`, or those of one more if it is whole."""
    random, drawn = np.random.default_rng(seed), list[int]()
    for _ in range(MOST_TOKENS):
        log_probs = scorer.next_log_probs(stream, unknown)
        np.subtract.at(log_probs, drawn, REPEAT_PENALTY)
        log_probs[[UNK, *(after for word, after in pairwise(drawn) if word == drawn[-1])]] = -np.inf
        if stream[-1] == EOS:
            log_probs[EOS] = -np.inf
        choices = highest(log_probs, CHOICES)
        word = choices[np.argmax(log_probs[choices] + random.gumbel(size=len(choices)))]
        if log_probs[word] == -np.inf or (word == EOS and drawn):
            break
        drawn += [int(word)] * int(word != EOS)
        stream = np.append(stream, np.int32(word))
    return drawn
