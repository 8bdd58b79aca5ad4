"""From the log probabilities of tokens to the figures of a text."""

import math
import struct
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import kernel
from nnlm.ids.special import UNK
from nnlm.language.lexicon import EncodedTexts
from nnlm.store.results import TextScore

# The columns of sums, which add up over texts.
KNOWN_LOG_PROB, UNKNOWN_LOG_PROB, TOKENS, OOV, CHARS = range(5)
COLUMNS = pa.schema(
    {
        "log10_prob": pa.float64(),
        "bits_per_char": pa.float64(),
        "perplexity": pa.float64(),
        "perplexity_in_vocab": pa.float64(),
        "tokens": pa.int64(),
        "oov": pa.int64(),
    }
)
Figures = tuple[float, float, float, float, int, int, int]
"""The columns, and then the number of characters."""

_ROW = struct.Struct("=4d2q")
LN_2, LN_10 = math.log(2), math.log(10)


@kernel
def sum_texts(texts: EncodedTexts, log_probs: np.ndarray, eos: bool) -> np.ndarray:
    """A row of sums for each text, from a model's log probabilities of the ids."""
    ids, spelling, chars, offsets = texts.ids, texts.spelling, texts.chars, texts.offsets
    sums = np.empty((len(offsets) - 1, 5))
    for text in range(len(sums)):
        known = unknown = tokens = oov = length = 0.0
        for at in range(offsets[text], offsets[text + 1] - (not eos)):
            if ids[at] == UNK:
                unknown, oov = unknown + log_probs[at] + spelling[at], oov + 1
            else:
                known += log_probs[at]
            tokens, length = tokens + 1, length + chars[at]
        for column, value in enumerate((known, unknown, tokens, oov, length)):
            sums[text, column] = value
    return sums


@kernel
def figures_of(sums: np.ndarray) -> Figures:
    """A figure with nothing to count is NaN."""
    known, tokens, oov, chars = sums[KNOWN_LOG_PROB], sums[TOKENS], sums[OOV], sums[CHARS]
    log_prob = known + sums[UNKNOWN_LOG_PROB] if tokens else np.nan
    perplexities = np.exp(-log_prob / tokens), np.exp(-known / (tokens - oov))
    bits = -log_prob / LN_2 / chars
    return log_prob / LN_10, bits, *perplexities, int(tokens), int(oov), int(chars)


@kernel
def _figure_columns(sums: np.ndarray) -> np.ndarray:
    columns = np.empty((4, len(sums)))
    for text in range(len(sums)):
        for column, value in enumerate(figures_of(sums[text])[:4]):
            columns[column, text] = value
    return columns


def as_score(figures: Figures) -> TextScore:
    log10_prob, bits, perplexity, in_vocab, tokens, oov, chars = figures
    return {
        "bits_per_char": bits,
        "perplexity": perplexity,
        "perplexity_in_vocab": in_vocab if tokens > oov else None,
        "tokens": tokens,
        "oov": oov,
        "oov_rate": oov / tokens,
        "chars": chars,
        "log10_prob": log10_prob,
    }


def total_score(sums: np.ndarray) -> TextScore:
    return as_score(figures_of(sums.sum(axis=0)))


def bits_with_error(sums: np.ndarray) -> tuple[float, float]:
    """Bits per character, and its standard error if these texts are a sample of many."""
    bits, chars = -(sums[:, KNOWN_LOG_PROB] + sums[:, UNKNOWN_LOG_PROB]) / LN_2, sums[:, CHARS]
    if math.isinf(rate := bits.sum() / chars.sum()):
        return rate, 0.0
    return rate, float(np.linalg.norm(bits - rate * chars) / chars.sum())


def as_table(sums: np.ndarray) -> pa.Table:
    """A row for each text. One with no token is all nulls."""
    counts = sums[:, [TOKENS, OOV]].T.astype(np.int64)
    columns = [pa.array(column, mask=np.isnan(column)) for column in _figure_columns(sums)]
    columns += [pa.array(column, mask=counts[0] == 0) for column in counts]
    return pa.Table.from_arrays(columns, schema=COLUMNS)


def as_row(figures: Figures) -> pa.Table:
    """Arrow reads one row from its own wire format in less time than it makes six arrays."""
    message = _row_header() + _ROW.pack(*figures[:6])
    return pa.Table.from_batches([pa.ipc.read_record_batch(message, COLUMNS)], COLUMNS)


@cache
def _row_header() -> bytes:
    return (
        pa.record_batch([[0]] * len(COLUMNS), schema=COLUMNS).serialize().to_pybytes()[: -_ROW.size]
    )


def without_infinities(value: Any) -> Any:
    """For JSON, which has none. A model that gives some token no chance at all has them."""
    if isinstance(value, dict):
        return {key: without_infinities(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_infinities(item) for item in value]
    return None if isinstance(value, float) and math.isinf(value) else value
