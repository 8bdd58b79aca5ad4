"""The few words that the report shows, with their co-occurrences and neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq

from nnlm.counts.word_counts import best_collocates, is_word
from nnlm.ids.special import FIRST_WORD
from nnlm.ids.vocabulary import Vocabulary
from nnlm.report.word_map import WordMap, embed, word_map
from nnlm.store.record import Built
from nnlm.store.results import Cooccurrences
from nnlm.store.tables import as_numpy, part_name
from nnlm.vectors.space import Space

CANDIDATES = 4000
HEAT_MAP_WORDS, SAMPLE_WORDS, NEIGHBOURS, COLLOCATES = 24, 12, 11, 8


@dataclass(frozen=True)
class HeatMap:
    tokens: list[str]
    rows: list[list[tuple[float, float]]]
    """Each cell's weight, and its shade from 0 to 1."""


@dataclass(frozen=True)
class Neighbourhoods:
    neighbours: dict[str, list[tuple[str, float]]]
    map: WordMap | None


def telling_words(vocabulary: Vocabulary) -> np.ndarray:
    """Ids of common words, commonest first. Marks and single characters only if all are such."""
    ids = FIRST_WORD + np.argsort(-vocabulary.counts[FIRST_WORD:], kind="stable")[:CANDIDATES]
    ids = ids[vocabulary.counts[ids] > 0]
    tokens = vocabulary.tokens.take(ids).to_pylist()
    for shortest in (2, 1):
        telling = ids[[len(token) >= shortest and token.isalpha() for token in tokens]]
        if len(telling) >= HEAT_MAP_WORDS:
            return telling
    return ids


def heat_map(cooccur: Built[Cooccurrences], vocabulary: Vocabulary, words: np.ndarray) -> HeatMap:
    words = words[:HEAT_MAP_WORDS]
    places = np.full(len(vocabulary), -1)
    places[words] = np.arange(len(words))
    weights = np.zeros((len(words), len(words)))
    for rows, columns, values in _cells_around(cooccur, words):
        shown = (places[rows] >= 0) & (places[columns] >= 0)
        weights[places[rows[shown]], places[columns[shown]]] = values[shown]
    shades = np.sqrt(weights / (weights.max() or 1))
    cells = [list(zip(*pair, strict=True)) for pair in zip(weights, shades, strict=True)]
    return HeatMap(vocabulary.tokens.take(words).to_pylist(), cells)


def collocations(
    cooccur: Built[Cooccurrences], vocabulary: Vocabulary, counts: np.ndarray, words: np.ndarray
) -> dict[str, list[tuple[str, float, float]]]:
    """Of the commonest words. `counts` are those of the whole corpus."""
    words, found = words[:SAMPLE_WORDS], {}
    batches = [
        [each[np.isin(cells[0], words)] for each in cells]
        for cells in _cells_around(cooccur, words)
    ]
    if not batches:
        return {}
    rows, columns, weights = map(np.concatenate, zip(*batches, strict=True))
    are_words = is_word(vocabulary.tokens)[columns]
    for word in words.tolist():
        own = (rows == word) & (columns != word) & are_words
        found[vocabulary.tokens[word].as_py()] = best_collocates(
            vocabulary.tokens.take(columns[own]),
            counts[columns[own]],
            weights[own],
            counts[word],
            COLLOCATES,
        )
    return found


def _cells_around(cooccur: Built[Cooccurrences], words: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Batches of cells that include these words' rows, which is little of the table."""
    for part in np.unique(np.searchsorted(cooccur.result.row_starts, words, "right") - 1):
        with (cooccur.folder / part_name(part)).open() as source:
            for batch in pq.ParquetFile(source).iter_batches(columns=["row", "col", "weight"]):
                if batch["row"][0].as_py() > words.max():
                    break
                yield [as_numpy(column) for column in batch.columns]


def neighbourhoods(
    vectors: np.ndarray, vocabulary: Vocabulary, words: np.ndarray
) -> Neighbourhoods:
    """Of words at evenly spread ranks, past the function words that head the list."""
    space = Space(vectors)
    ranks = np.linspace(len(words) // 40, len(words) // 2, SAMPLE_WORDS).astype(int)
    ranks = np.arange(len(words)) if len(words) <= SAMPLE_WORDS else np.unique(ranks)
    samples = [word for word in words[ranks].tolist() if vectors[word].any()]
    neighbours, groups = {}, dict[int, int]()
    for group, (word, cosines) in enumerate(zip(samples, space.cosines(samples), strict=True)):
        nearest = space.best(cosines, NEIGHBOURS, [word])
        tokens = vocabulary.tokens.take(nearest).to_pylist()
        neighbours[vocabulary.tokens[word].as_py()] = list(
            zip(tokens, cosines[nearest], strict=True)
        )
        groups = dict.fromkeys([word, *nearest.tolist()], group) | groups
    if len(groups) < 2:
        return Neighbourhoods(neighbours, None)
    tokens = vocabulary.tokens.take(list(groups)).to_pylist()
    places = embed(space.units[[*groups]])
    return Neighbourhoods(neighbours, word_map(tokens, [*groups.values()], places))
