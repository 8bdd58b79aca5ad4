"""Scores word vectors against human judgements, by the same rules as gensim.

Letter case is ignored: a word stands for the first spelling of it in the vocabulary.
A question with a word outside the vocabulary is left out, and shows in the coverage.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from nnlm.ids.special import FIRST_WORD
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.results import VectorScore
from nnlm.vectors.questions import read_analogies, read_pairs
from nnlm.vectors.space import Space, cos_add, cos_mul

Spellings = dict[str, list[int]]
"""The ids of all spellings of a word, by its upper case."""

WORDS_PER_BATCH = 128


def evaluate_files(
    vectors: np.ndarray, vocabulary: Vocabulary, similarity: Sequence[str], analogy: Sequence[str]
) -> list[VectorScore]:
    if not similarity and not analogy:
        return []
    space = Space(vectors)
    spellings: Spellings = {}
    for word, token in enumerate(vocabulary.tokens[FIRST_WORD:].to_pylist(), FIRST_WORD):
        spellings.setdefault(token.upper(), []).append(word)
    return [
        *(_score_similarity(file, space, spellings) for file in similarity),
        *(_score_analogies(file, space, spellings) for file in analogy),
    ]


def _score_similarity(file: str, space: Space, spellings: Spellings) -> VectorScore:
    pairs, skipped = read_pairs(file)
    cosines, ratings = [], []
    for words, rating in pairs:
        if found := _look_up(words, spellings):
            cosines.append(space.units[found[0][0]] @ space.units[found[1][0]])
            ratings.append(rating)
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
