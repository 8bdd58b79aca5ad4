"""A verdict on each text alone: its figures, and why it is junk if it is."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.compiled import kernel
from nnlm.arrays.strings import string_buffers
from nnlm.corpus.tally import EMPTY
from nnlm.filtering.grammar import order_evidence
from nnlm.filtering.letters import Counts, count_letters, is_misread_chinese
from nnlm.filtering.repetition import repeated_shares
from nnlm.ids.special import FIRST_WORD
from nnlm.language.figures import LN_2
from nnlm.language.lexicon import EncodedTexts
from nnlm.language.model import LanguageModel, Scored
from nnlm.language.scoring import Scorer
from nnlm.language.texts import each_alone
from nnlm.text.characters import character_kinds
from nnlm.text.tokens import Tokens
from nnlm.text.utf8 import decode

MOJIBAKE, REPETITIVE, NO_WORDS = "mojibake", "repetitive", "no words"
GIBBERISH, WORD_SALAD, MENU = "gibberish", "word salad", "menu"
REASONS, SOUND = (None, EMPTY, MOJIBAKE, REPETITIVE, NO_WORDS, MENU, GIBBERISH, WORD_SALAD), 0
_MAY_BE_MISREAD = [REASONS.index(REPETITIVE), REASONS.index(GIBBERISH)]
VERDICT = np.dtype(
    [
        ("bits_per_char", np.float64),
        ("repeated", np.float64),
        ("cost", np.float32),
        ("penalty", np.float32),
        ("size", np.float32),
        ("reason", np.uint8),
    ]
)
"""`cost` and `penalty` are in bits for each of the `size` bytes of the text's tokens."""

# Shares of a text's visible characters.
MOST_BROKEN, MOST_REPEATED, LEAST_WORDED = 0.05, 0.5, 0.25
# A word of dialogue may have so many marks around it.
FREE_MARKS = 4
# A menu has at least so many dividers, and at most so many tokens for each, itself among them.
MENU_DIVIDERS, MENU_TOKENS = 4, 4
# Letters or words tell of a text only if this share of them can be weighed.
LEAST_WEIGHED = 0.7
# Evidence is summed over n letters or words. Chance alone moves it by about the root of n.
LEAST_ORDER, ORDER_DOUBTS, CONTEXT_DOUBTS = 0.05, 1.4, 3.5
# In bits. One surprising word says little, and nor does one that was certain.
CONTEXT_RANGE = (-1.5, 4.0)
# A text that the model follows this well is not gibberish, whatever its letters.
FLUENT_CONTEXT = 2.0
# What a first word costs more than others, for having none before it.
OPENING_BITS = 3.0
MOST_COST = 30.0
# With a bit for each word and so many more, the model alone vouches for their order.
SURE_BITS = 4.0
# For each bit of evidence against the order of a text's words, and for all of them.
DISORDER_COST, MOST_DISORDER_COST = 4.0, 8.0


class WordOrder(NamedTuple):
    """Tells how much likelier each word is after those before it than anywhere."""

    scorer: Scorer
    log_shares: np.ndarray

    @classmethod
    def of(cls, scorer: Scorer, counts: np.ndarray) -> Self:
        return cls(scorer, np.log((counts + 1) / counts.sum()))


class _Words(NamedTuple):
    """Sums for each text."""

    bits: np.ndarray
    last_bits: np.ndarray
    """Of the last `</s>`, which `bits` leaves out."""
    chars: np.ndarray
    words: np.ndarray
    known: np.ndarray
    known_context: np.ndarray

    @property
    def context(self) -> np.ndarray:
        """The evidence against the same words in any order, where enough of them are known."""
        return np.where(self.known >= LEAST_WEIGHED * self.words, self.known_context, np.nan)


class Judge(NamedTuple):
    model: LanguageModel
    word_order: WordOrder | None

    def batches(self, texts: pa.Array) -> Iterator[tuple[Tokens, np.ndarray]]:
        """The tokens and the verdicts of some of the texts at a time."""
        end = 0
        for scored in self.model.score(texts, bos=True, eos=True):
            start, end = end, end + len(scored.texts.offsets) - 1
            yield scored.tokens, self.verdicts(texts[start:end], scored)

    def verdicts(self, texts: pa.Array, scored: Scored) -> np.ndarray:
        chars, found = decode(*string_buffers(texts)), np.zeros(len(texts), VERDICT)
        letters, words = count_letters(chars, len(texts)), _Words(*self._sums(scored).T)
        found["repeated"] = repeated = repeated_shares(chars, character_kinds(), len(texts))
        found["reason"] = _reasons(letters, words, repeated)
        suspects = np.flatnonzero(np.isin(found["reason"], _MAY_BE_MISREAD))
        starts = pc.utf8_slice_codeunits(texts.take(suspects), 0, 40).to_pylist()
        found["reason"][suspects[list(map(is_misread_chinese, starts))]] = REASONS.index(MOJIBAKE)
        _, token_starts = string_buffers(scored.tokens.values)
        found["size"] = size = np.diff(token_starts[scored.tokens.record_token_offsets])
        with np.errstate(all="ignore"):
            found["bits_per_char"] = (words.bits + words.last_bits) / words.chars
            # A title or a fragment should not pay for where it starts and stops.
            found["cost"] = np.fmin((words.bits - OPENING_BITS) / size, MOST_COST)
            found["penalty"] = _penalties(letters, words, repeated) + _disorder(
                scored.tokens, words
            )
        return found

    def _sums(self, scored: Scored) -> np.ndarray:
        if not self.word_order:
            return _sum_words(scored.texts, scored.log_probs, scored.log_probs, np.zeros(0))
        scorer, log_shares = self.word_order
        is_same = scorer is self.model.scorer
        in_context = scored.log_probs if is_same else each_alone(scorer, scored.texts)
        return _sum_words(scored.texts, scored.log_probs, in_context, log_shares)


def _letter_evidence(letters: Counts) -> np.ndarray:
    """Rare characters count against a text only once they are rarer than those of verse."""
    evidence = letters.order + np.minimum(letters.commonness + letters.weighed / 2, 0)
    return np.where(letters.weighed >= LEAST_WEIGHED * letters.worded, evidence, np.nan)


def _reasons(letters: Counts, words: _Words, repeated: np.ndarray) -> np.ndarray:
    least_order = LEAST_ORDER * letters.weighed - ORDER_DOUBTS * np.sqrt(letters.weighed)
    context, doubt = words.context, CONTEXT_DOUBTS * np.sqrt(words.known)
    is_fluent = context > FLUENT_CONTEXT * words.known + doubt
    faults = {
        EMPTY: words.chars == 0,
        MOJIBAKE: letters.broken > MOST_BROKEN * letters.visible,
        REPETITIVE: repeated >= MOST_REPEATED,
        NO_WORDS: letters.worded <= LEAST_WORDED * np.maximum(letters.visible - FREE_MARKS, 0),
        MENU: letters.dividers >= np.maximum(MENU_DIVIDERS, words.words / MENU_TOKENS),
        GIBBERISH: (_letter_evidence(letters) < least_order) & ~is_fluent,
        WORD_SALAD: context < -doubt,
    }
    return np.select(list(faults.values()), list(map(REASONS.index, faults)), SOUND)


def _penalties(letters: Counts, words: _Words, repeated: np.ndarray) -> np.ndarray:
    """In bits a byte, for signs of junk that are too weak to drop a text. Prose has none."""
    return (
        1.5 * np.fmax(0.5 - words.context / words.known, 0)
        + 1.0 * np.fmax(0.5 - _letter_evidence(letters) / letters.weighed, 0)
        + 4.0 * np.fmax(repeated - 0.2, 0)
        + 5.0 * np.clip((letters.listed - 1) / letters.worded / 0.1 - 1, 0, 1)
        + 2.0 * np.minimum(letters.misplaced / letters.worded / 0.01, 1)
    )


def _disorder(tokens: Tokens, words: _Words) -> np.ndarray:
    """In bits a byte, where the model and the kinds of the words speak against their order."""
    context = np.nan_to_num(words.context)
    evidence = order_evidence(tokens, context <= words.known + SURE_BITS) + context
    return np.fmax(np.minimum(-DISORDER_COST * evidence, MOST_DISORDER_COST), 0)


@kernel
def _sum_words(
    texts: EncodedTexts, log_probs: np.ndarray, in_context: np.ndarray, log_shares: np.ndarray
) -> np.ndarray:
    """A row for each text, with the fields of `_Words`."""
    ids, spelling, chars, offsets = texts.ids, texts.spelling, texts.chars, texts.offsets
    sums = np.zeros((len(offsets) - 1, 6))
    for text in range(len(sums)):
        start, last = offsets[text], offsets[text + 1] - 1
        log_prob = length = words = known = context = 0.0
        for at in range(start, last):
            log_prob, length = log_prob + (log_probs[at] + spelling[at]), length + chars[at]
            words += chars[at] > 0
            if FIRST_WORD <= ids[at] < len(log_shares):
                gain = (in_context[at] - log_shares[ids[at]]) * (1 / LN_2)
                known += 1
                context += min(max(gain, CONTEXT_RANGE[0]), CONTEXT_RANGE[1])
        ending = log_probs[last] if last >= start else 0.0
        for column, value in enumerate(
            (-log_prob / LN_2, -ending / LN_2, length, words, known, context)
        ):
            sums[text, column] = value
    return sums
