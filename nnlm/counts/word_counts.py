"""Words' counts over the whole corpus, and the collocations that they tell from chance meetings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.ranking import highest
from nnlm.ids.special import BOS, EOS, FIRST_WORD, UNK
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.record import Builds, Built
from nnlm.store.results import Tokenized, WordCounts
from nnlm.store.tables import as_numpy, part_name, read_parquet


def occurrences_of(counted: Built[WordCounts], tokens: pa.Array) -> np.ndarray:
    """Of distinct tokens."""
    counts = np.zeros(len(tokens), np.int64)
    for number in range(len(counted.result.rows_by_file)):
        table = read_parquet(counted.folder / part_name(number), ["token", "count"])
        places = pc.index_in(table["token"], tokens)
        counts[as_numpy(places.drop_null())] = as_numpy(table["count"].filter(places.is_valid()))
    return counts


def counts_by_id(stages: Builds, vocabulary: Vocabulary) -> np.ndarray:
    """A run that was stored without `word_counts` has counted just its train split."""
    if not (counted := stages.find(WordCounts)):
        return vocabulary.counts
    counts = occurrences_of(counted, vocabulary.tokens)
    counts[[BOS, EOS]] = counted.result.sentences
    counts[UNK] = stages.need(Tokenized).result.tokens - counts[FIRST_WORD:].sum()
    return counts


def is_word(tokens: pa.Array) -> np.ndarray:
    """False for punctuation and other symbols."""
    return as_numpy(pc.match_substring_regex(tokens, r"[\p{L}\p{N}]"))


def best_collocates(
    tokens: pa.Array, counts: np.ndarray, together: np.ndarray, occurs: int, k: int | None
) -> list[tuple[str, float, float]]:
    """The best of `tokens`, each with how often it met one that `occurs` so often, and logDice.

    That is 14 for two words that meet once at each occurrence of either (Rychlý 2008).
    """
    scores = 14 + np.log2(2 * together / (occurs + counts))
    best = highest(scores, k)
    met = [int(n) if n % 1 == 0 else n for n in together[best].tolist()]
    return list(zip(tokens.take(best).to_pylist(), met, scores[best].tolist(), strict=True))
