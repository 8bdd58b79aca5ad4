"""Scores word vectors against human judgements, by the same rules as gensim.

Letter case is ignored: a word stands for the first spelling of it in the vocabulary.
A question with a word outside the vocabulary is left out, and shows in the coverage.
A file of sentence pairs is scored with sentence vectors.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from nnlm.ids.special import FIRST_WORD, TOKEN_SPACE
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.results import VectorScore
from nnlm.store.tables import as_numpy
from nnlm.vectors.questions import read_analogies, read_pairs
from nnlm.vectors.space import SENTENCE_TOKENS, Space, cos_add, cos_mul

Spellings = dict[str, list[int]]
"""The ids of all spellings of a word, by its upper case."""

WORDS_PER_BATCH = 128


def _at_spaces(texts: list[str]) -> pa.Array:
    return pa.array(map(str.split, texts))


def evaluate_files(
    vectors: np.ndarray,
    vocabulary: Vocabulary,
    similarity: Sequence[str],
    analogy: Sequence[str],
    cut: Callable[[list[str]], pa.Array] = _at_spaces,
) -> list[VectorScore]:
    """`cut` gives the tokens of each text."""
    if not similarity and not analogy:
        return []
    space = Space(vectors)
    spellings: Spellings = {}
    for word, token in enumerate(vocabulary.tokens[FIRST_WORD:].to_pylist(), FIRST_WORD):
        spellings.setdefault(token.upper(), []).append(word)

    def cosines(pairs: list[list[str]]) -> list[float | None]:
        tokens = cut([text.replace(TOKEN_SPACE, " ") for pair in pairs for text in pair])
        longer = as_numpy(tokens.value_lengths()).reshape(-1, 2).max(axis=1)
        if np.median(longer) >= SENTENCE_TOKENS:
            return _of_sentences(tokens, space, vocabulary)
        found = (_look_up(words, spellings) for words in pairs)
        return [space.units[ids[0][0]] @ space.units[ids[1][0]] if ids else None for ids in found]

    return [
        *(_score_similarity(file, cosines) for file in similarity),
        *(_score_analogies(file, space, spellings) for file in analogy),
    ]


def _of_sentences(tokens: pa.Array, space: Space, vocabulary: Vocabulary) -> list[float | None]:
    from nnlm.vectors.composition import Composer
    from nnlm.vectors.sentences import TEXTS_PER_BATCH, SentenceEncoder

    encoder, cosines = SentenceEncoder(Composer(space.units, vocabulary)), list[float | None]()
    for start in range(0, len(tokens), TEXTS_PER_BATCH):
        rows = encoder.encode(tokens[start : start + TEXTS_PER_BATCH])
        pairs = zip(rows[::2], rows[1::2], strict=True)
        cosines += [float(a @ b) if a.any() and b.any() else None for a, b in pairs]
    return cosines


def _score_similarity(
    file: str, cosines_of: Callable[[list[list[str]]], list[float | None]]
) -> VectorScore:
    pairs, skipped = read_pairs(file)
    found = cosines_of([texts for texts, _ in pairs])
    cosines = [cosine for cosine in found if cosine is not None]
    ratings = [pair[1] for pair, cosine in zip(pairs, found, strict=True) if cosine is not None]
    return {
        "file": file,
        "kind": "similarity",
        "score": _spearman(cosines, ratings),
        "covered": len(ratings),
        "total": len(pairs),
        "skipped_lines": skipped,
    }


def _score_analogies(file: str, space: Space, spellings: Spellings) -> VectorScore:
    analogies, skipped = read_analogies(file)
    covered = [found for words in analogies if (found := _look_up(words, spellings))]
    right = dict.fromkeys((cos_add, cos_mul), 0)
    for batch, words in _batches(covered):
        cosines = dict(zip(words, space.cosines(words), strict=True))
        for a, b, c, answer in batch:
            for method in right:
                scores = method(cosines[a[0]], cosines[b[0]], cosines[c[0]])
                right[method] += any(word in answer for word in space.best(scores, 1, a + b + c))
    return {
        "file": file,
        "kind": "analogy",
        "score": right[cos_add] / len(covered) if covered else None,
        "score_mul": right[cos_mul] / len(covered) if covered else None,
        "covered": len(covered),
        "total": len(analogies),
        "skipped_lines": skipped,
    }


def _look_up(words: list[str], spellings: Spellings) -> list[list[int]] | None:
    found = [spellings.get(word.upper(), []) for word in words]
    return found if all(found) else None


def _batches(analogies: list[list[list[int]]]) -> Iterator[tuple[list[list[list[int]]], list[int]]]:
    """Runs of analogies with the words that they ask about, which published sets repeat a lot."""
    start, words = 0, set[int]()
    for end, analogy in enumerate(analogies, 1):
        words.update(ids[0] for ids in analogy[:3])
        if len(words) >= WORDS_PER_BATCH or end == len(analogies):
            yield analogies[start:end], sorted(words)
            start, words = end, set()


def _spearman(ours: Sequence[float], theirs: Sequence[float]) -> float | None:
    from scipy.stats import spearmanr  # Slow to import, and most queries never need it.

    if len(set(ours)) < 2 or len(set(theirs)) < 2:
        return None
    return float(spearmanr(ours, theirs).statistic)
