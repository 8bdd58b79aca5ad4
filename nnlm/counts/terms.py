"""How much a phrase is like a term: a thing that the corpus names, rather than words that met.

A term is free on both sides, with many different neighbours (Feng et al. 2004). It often fills a
clause or stands between function words, it takes up much of one of its words' occurrences, and it
is made of content words and ends in a noun. The score adds these up as log odds.
"""

import numpy as np
import pyarrow as pa

from nnlm.counts.phrases import EDGE, Phrases
from nnlm.text.joining import join_words
from nnlm.text.word_classes import FUNCTION, MODIFIER, NOUN, VERB

MOST_TERMS = 50_000
GOOD_SCORE = 0.0
TERMS = pa.schema({"term": pa.string(), "count": pa.int64(), "score": pa.float64()})
# Past these, more neighbours and more occurrences make a phrase no likelier to be a term.
ENOUGH_NEIGHBOURS, ENOUGH_OCCURRENCES = 15, 10


def least_count(tokens: int) -> int:
    """It grows with a very large corpus, so that the phrases still fit on the driver."""
    return max(3, min(tokens // 200_000, ENOUGH_OCCURRENCES), tokens // 10_000_000)


def score_phrases(
    phrases: Phrases, classes: np.ndarray, word_counts: np.ndarray, breaks: np.ndarray
) -> np.ndarray:
    """The other three are by id; `breaks` is how often a phrase could end after that word."""
    words, counts, before, after = phrases
    is_word = words != EDGE
    lengths = is_word.sum(axis=1)
    first, last = words[:, 0], words[np.arange(len(words)), lengths - 1]
    neighbours = np.minimum(before.words + before.edges, after.words + after.edges)
    rarest = np.where(is_word, word_counts[words], np.inf).min(axis=1)
    return (
        0.4 * np.log1p(np.minimum(before.words, after.words))
        + 0.55 * np.log(np.minimum(neighbours, ENOUGH_NEIGHBOURS))
        + 0.4 * np.log((before.breaks + 1) / counts * (after.breaks + 1) / counts)
        + 0.45 * np.log(breaks[last] / word_counts[last] + 0.02)
        + 0.25 * np.log(counts / rarest)
        + 2.0 * np.log(np.minimum(counts / ENOUGH_OCCURRENCES, 1))
        - 0.35 * lengths
        - 2.2 * (classes[words] == FUNCTION).any(axis=1)
        - 1.6 * (classes[words] == MODIFIER).any(axis=1)
        - 0.55 * (classes[first] == VERB)
        + 0.45 * (classes[last] == NOUN)
        - 0.5
    )


def best_terms(phrases: Phrases, scores: np.ndarray, tokens: pa.Array, spaced: bool) -> pa.Table:
    """By falling score. A term that is cut in several ways has the sum of their counts."""
    best = np.lexsort([*phrases.words.T, -scores])[:MOST_TERMS]
    words = phrases.words[best]
    offsets = np.append(0, np.cumsum((words != EDGE).sum(axis=1)))
    terms = join_words(
        pa.LargeListArray.from_arrays(offsets, tokens.take(words[words != EDGE])), spaced
    )
    table = pa.table([terms, phrases.counts[best], scores[best]], TERMS.names)
    table = table.group_by("term", use_threads=False).aggregate(
        [("count", "sum"), ("score", "max")]
    )
    table = table.rename_columns(TERMS.names).cast(TERMS)
    return table.sort_by([("score", "descending"), ("term", "ascending")])


def good_terms(terms: pa.Table) -> pa.Table:
    return terms[: np.count_nonzero(terms["score"].to_numpy() >= GOOD_SCORE)]


def as_user_dict(terms: pa.Table) -> str:
    """With no frequency, jieba takes one that keeps the word whole. A phrase needs one, or its
    last word would be read as a tag."""
    rows = zip(terms["term"].to_pylist(), terms["count"].to_pylist(), strict=True)
    return "".join(f"{term} {count}\n" if " " in term else f"{term}\n" for term, count in rows)
