"""What all language models share: how they are asked, and how they are mixed."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

MODELS = ("ngram", "nnlm", "mix", "arpa")
DEFAULT_MIX_WEIGHT = 0.6


class Scorer(Protocol):
    """Reads ids as `Sentences.stream` gives them, and answers in natural logarithms.

    `unknown` tells which word each `<unk>` is. A model that can use it answers with the log
    probability of that word less the cost of its spelling, so the sum is right for any model.
    """

    def log_probs(
        self,
        stream: np.ndarray,
        targets: np.ndarray | None = None,
        *,
        bos: bool = True,
        unknown: np.ndarray | None = None,
    ) -> np.ndarray:
        """Without `bos`, what follows a `<s>` is a fragment from within a sentence."""

    def next_log_probs(
        self, stream: np.ndarray, unknown: np.ndarray | None = None
    ) -> np.ndarray: ...


def mix(ngram: np.ndarray, neural: np.ndarray, weight: float) -> np.ndarray:
    """`weight` is the neural model's share."""
    return np.logaddexp(ngram + math.log1p(-weight), neural + math.log(weight))


def fit_mix_weight(ngram: np.ndarray, neural: np.ndarray) -> float:
    from scipy.optimize import minimize_scalar

    best = minimize_scalar(
        lambda weight: -mix(ngram, neural, weight).mean(), bounds=(1e-3, 1 - 1e-3)
    )
    return round(float(best.x), 4)


@dataclass(frozen=True)
class MixScorer:
    ngram: Scorer
    neural: Scorer
    weight: float

    def log_probs(
        self,
        stream: np.ndarray,
        targets: np.ndarray | None = None,
        *,
        bos: bool = True,
        unknown: np.ndarray | None = None,
    ) -> np.ndarray:
        ngram = self.ngram.log_probs(stream, targets, bos=bos)
        neural = self.neural.log_probs(stream, targets, bos=bos, unknown=unknown)
        return mix(ngram, neural, self.weight)

    def next_log_probs(self, stream: np.ndarray, unknown: np.ndarray | None = None) -> np.ndarray:
        neural = self.neural.next_log_probs(stream, unknown)
        return mix(self.ngram.next_log_probs(stream), neural, self.weight)
