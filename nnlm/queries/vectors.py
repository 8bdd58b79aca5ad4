"""What can be asked of a run's word vectors, and text as numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nnlm.errors import NnlmError
from nnlm.ids.special import FIRST_WORD
from nnlm.queries.tables import Tables
from nnlm.store.results import VectorScore
from nnlm.store.tables import as_numpy
from nnlm.vectors.arrays import STAGE_OF_VECTORS, read_vectors
from nnlm.vectors.characters import rank_characters
from nnlm.vectors.evaluation import evaluate_files
from nnlm.vectors.space import ANALOGY_METHODS, Space

if TYPE_CHECKING:
    import scipy.sparse


class VectorQueries(Tables):
    """`vectors` is `nnlm` or `svd` everywhere. Left out, it is `nnlm` if the run has those."""

    def vectors(self, vectors: str | None = None) -> np.ndarray:
        """A read-only float32 array with a row for each id."""
        kind = self._kind(vectors)
        if kind not in self._arrays:
            self._arrays[kind] = read_vectors(self.stages.need(STAGE_OF_VECTORS[kind]))
        return self._arrays[kind]

    def vector(self, word: str, vectors: str | None = None) -> np.ndarray:
        return self.vectors(vectors)[self.vocabulary.id(word)].copy()

    def similar(
        self, word: str, vectors: str | None = None, k: int = 10
    ) -> list[tuple[str, float]]:
        """The `k` words nearest to `word`, with their cosines."""
        space, asked = self._space(vectors), self._with_vectors([word], vectors)
        return self._best(space, space.cosines(asked[0]), k, asked)

    def similarity(self, first: str, second: str, vectors: str | None = None) -> float:
        """The cosine of two words."""
        pair = Space(self.vectors(vectors)[self._with_vectors([first, second], vectors)])
        return float(pair.units[0] @ pair.units[1])

    def analogy(
        self, a: str, b: str, c: str, vectors: str | None = None, k: int = 10, method: str = "add"
    ) -> list[tuple[str, float]]:
        """The words that best end `a : b = c : ?`, by 3CosAdd (`add`) or 3CosMul (`mul`)."""
        if method not in ANALOGY_METHODS:
            raise NnlmError(f"There is no method {method!r}. Choose add or mul.")
        space, asked = self._space(vectors), self._with_vectors([a, b, c], vectors)
        return self._best(space, space.analogy(asked, method), k, asked)

    def sentence_vectors(self, texts: Sequence[str], vectors: str | None = None) -> np.ndarray:
        """A row for each text: the mean of its known words' vectors, or zeros if it has none."""
        bags = self.bag_of_words(texts).astype(np.float32)
        return (bags @ self.vectors(vectors)) / np.maximum(bags.sum(axis=1), 1)[:, None]

    def sentence_vector(self, text: str, vectors: str | None = None) -> np.ndarray:
        """The mean of the vectors of the text's known words."""
        ids = self.vocabulary.ids(self.tokenize(text))
        known = ids[ids >= FIRST_WORD]
        if not len(known):
            raise NnlmError(f"No word of {text[:50]!r} is in the vocabulary, so it has no vector.")
        return self.vectors(vectors)[known].mean(axis=0)

    def bag_of_words(self, texts: Sequence[str]) -> "scipy.sparse.csr_array":
        """A row for each text and a column for each id, with the counts of its known words."""
        import scipy.sparse

        tokens = self.tokenizer.cut(texts)
        ids = self.vocabulary.ids(tokens.flatten())
        rows, known = as_numpy(tokens.value_parent_indices()), ids >= FIRST_WORD
        cells = np.ones(known.sum(), np.int64), (rows[known], ids[known])
        return scipy.sparse.csr_array(cells, shape=(len(tokens), len(self.vocabulary)))

    def character_ids(self, text: str) -> list[int]:
        """The id that Unicode gives each character."""
        return [ord(character) for character in text]

    def rank_ids(self, text: str, by: str = "frequency") -> list[int]:
        """Each character's place among those of the vocabulary, by `frequency` or `codepoint`.

        Places count from 1. A character that no word of the vocabulary has gets 0.
        """
        if by not in self._ranks:
            raise NnlmError(f"Characters cannot be ranked by {by!r}. Use frequency or codepoint.")
        return [self._ranks[by].get(character, 0) for character in text]

    def _vector_scores(
        self, vectors: str | None, similarity: list[str], analogy: list[str]
    ) -> list[VectorScore]:
        if not (similarity or analogy):
            return []
        return evaluate_files(self.vectors(vectors), self.vocabulary, similarity, analogy)

    def _kind(self, vectors: str | None) -> str:
        if vectors is None:
            vectors = next((k for k, of in STAGE_OF_VECTORS.items() if self.stages.find(of)), None)
            if vectors is None:
                raise NnlmError("This run has no vectors. Run it again with `--only svd`.")
        if vectors not in STAGE_OF_VECTORS:
            raise NnlmError(f"There are no vectors {vectors!r}. Choose nnlm or svd.")
        return vectors

    def _space(self, vectors: str | None) -> Space:
        kind = self._kind(vectors)
        if kind not in self._spaces:
            self._spaces[kind] = Space(self.vectors(kind))
        return self._spaces[kind]

    def _with_vectors(self, words: list[str], vectors: str | None) -> list[int]:
        """The ids of words that a cosine can be taken of."""
        ids = [self.vocabulary.id(word) for word in words]
        for word, row in zip(words, self.vectors(vectors)[ids], strict=True):
            if not row.any():
                raise NnlmError(
                    f"The vector of {word!r} is all zeros: the training text says nothing about it."
                )
        return ids

    def _best(
        self, space: Space, scores: np.ndarray, k: int, asked: list[int]
    ) -> list[tuple[str, float]]:
        tokens = self.vocabulary.tokens
        return [
            (tokens[i].as_py(), float(scores[i])) for i in space.best(scores, k, asked).tolist()
        ]

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {}

    @cached_property
    def _spaces(self) -> dict[str, Space]:
        return {}

    @cached_property
    def _ranks(self) -> dict[str, dict[str, int]]:
        words = self.vocabulary.tokens[FIRST_WORD:].to_pylist()
        return rank_characters(words, self.vocabulary.counts[FIRST_WORD:])
