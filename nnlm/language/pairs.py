"""How often a model prefers the better of two texts."""

from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from nnlm.language.figures import KNOWN_LOG_PROB, TOKENS, UNKNOWN_LOG_PROB, sum_texts
from nnlm.language.lexicon import EncodedTexts
from nnlm.language.scoring import Scorer
from nnlm.language.texts import Reader, each_alone
from nnlm.store.results import PairScore
from nnlm.vectors.questions import read_text_pairs

# Texts that a model reads alike may differ by this much through rounding, and are a tie.
_ROUNDING = 1e-4


class Pairs(NamedTuple):
    file: str
    texts: EncodedTexts
    """Each better text, followed by the worse."""
    skipped_lines: list[int]

    @classmethod
    def read(cls, file: str, reader: Reader) -> Self:
        pairs, skipped = read_text_pairs(file)
        return cls(file, reader.read(chain(*pairs)), skipped)

    def score(self, model: str, scorer: Scorer) -> PairScore:
        return self.judge(model, each_alone(scorer, self.texts))

    def judge(self, model: str, log_probs: np.ndarray) -> PairScore:
        sums = sum_texts(self.texts, log_probs, True).reshape(-1, 2, 5)
        covered = sums[sums[..., TOKENS].all(axis=1)]
        better, worse = (covered[..., KNOWN_LOG_PROB] + covered[..., UNKNOWN_LOG_PROB]).T
        return {
            "file": self.file,
            "kind": "pairs",
            "model": model,
            "score": float(np.mean(better > worse + _ROUNDING)) if len(covered) else None,
            "covered": len(covered),
            "total": len(sums),
            "skipped_lines": self.skipped_lines,
        }
