"""What can be asked of a run's word vectors, and text as numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from nnlm.errors import NnlmError
from nnlm.ids.special import FIRST_WORD
from nnlm.queries.tables import Tables, if_meant_as_k, one_text
from nnlm.store.results import VectorScore
from nnlm.store.tables import as_numpy
from nnlm.vectors.arrays import STAGE_OF_VECTORS, read_vectors
from nnlm.vectors.evaluation import evaluate_files
from nnlm.vectors.geometry import normalized
from nnlm.vectors.space import ANALOGY_METHODS, SENTENCE_EXTRA, SENTENCE_TOKENS, Space

if TYPE_CHECKING:
    import scipy.sparse

    from nnlm.vectors.composition import Composer
    from nnlm.vectors.sentences import SentenceEncoder


class VectorQueries(Tables):
    """`vectors` is `nnlm` or `svd` everywhere. Left out, it is `nnlm` if the run has those."""

    def vectors(self, vectors: str | None = None) -> np.ndarray:
        """All word vectors, as a read-only float32 array with a row for each id."""
        kind = self._kind(vectors)
        if kind not in self._arrays:
            self._arrays[kind] = read_vectors(self.stages.need(STAGE_OF_VECTORS[kind]))
        return self._arrays[kind]

    def vector(self, word: str, vectors: str | None = None) -> np.ndarray:
        """The vector of any word or phrase.

        One outside the vocabulary is made from its parts, at length 1. If no part is known, that is
        an error.
        """
        tokens = self.query_tokens(word)
        if self._is_one_word(tokens):
            return self.vectors(vectors)[self.vocabulary.id(tokens[0])].copy()
        if not (composed := self._composer(vectors).phrase(tokens)).any():
            raise NnlmError(
                f"{word[:50]!r} is not in the vocabulary, nor is any part of it."
                + self.vocabulary.suggestion(word)
            )
        return composed

    def vector_parts(self, word: str, vectors: str | None = None) -> list[str]:
        """The words and characters that a word's vector is made from; none if it has its own."""
        if self._is_one_word(tokens := self.query_tokens(word)):
            return []
        composer = self._composer(vectors)
        return [
            part for token in tokens if composer.weight(token) for part in composer.parts(token)
        ]

    def similar(
        self, word: str | ArrayLike, vectors: str | None = None, k: int = 10
    ) -> list[tuple[str, float]]:
        """The `k` words nearest to a word, a phrase or a vector, with their cosines."""
        if isinstance(word, list | tuple) and all(isinstance(each, str) for each in word):
            raise NnlmError("Give one word, or several as one string with spaces between them.")
        space = self._space(vectors)
        if isinstance(word, str):
            return self._best(space, space.units @ self._unit(word, vectors), k, [word])
        return self._best(space, space.units @ self._as_unit(word, vectors), k, [])

    def similarity(self, first: str, second: str, vectors: str | None = None) -> float:
        """The cosine of two words or phrases, or of their sentence vectors if one is long."""
        if self.are_sentences(first, second):
            return float(
                self.sentence_vector(first, vectors) @ self.sentence_vector(second, vectors)
            )
        return float(self._unit(first, vectors) @ self._unit(second, vectors))

    def are_sentences(self, *texts: str) -> bool:
        """Whether one is so long that they are compared by their sentence vectors."""
        return max(len(self.query_tokens(text)) for text in texts) >= SENTENCE_TOKENS

    def analogy(
        self, a: str, b: str, c: str, vectors: str | None = None, k: int = 10, method: str = "add"
    ) -> list[tuple[str, float]]:
        """The words that best end `a : b = c : ?`, by 3CosAdd (`add`) or 3CosMul (`mul`)."""
        if method not in ANALOGY_METHODS:
            raise NnlmError(f"There is no method {method!r}. Choose add or mul.")
        space, asked = self._space(vectors), np.stack([self._unit(w, vectors) for w in (a, b, c)])
        return self._best(space, space.analogy(asked, method), k, [a, b, c])

    def sentence_vectors(
        self, texts: Sequence[str], vectors: str | None = None, method: str = "blend"
    ) -> np.ndarray:
        """A row for each text, of zeros if nothing in it is known.

        `blend` has length 1, and more numbers than a word vector. `mean` is the plain mean of the
        known words' vectors.
        """
        if method == "blend":
            return self._encoder(vectors).encode(self.tokenizer.cut(texts))
        if method != "mean":
            raise NnlmError(f"There is no method {method!r}. Choose blend or mean.")
        bags = self.bag_of_words(texts).astype(np.float32)
        return (bags @ self.vectors(vectors)) / np.maximum(bags.sum(axis=1), 1)[:, None]

    def sentence_vector(
        self, text: str, vectors: str | None = None, method: str = "blend"
    ) -> np.ndarray:
        """What `sentence_vectors` gives, for one text, in which something must be known."""
        (vector,) = self.sentence_vectors([one_text(text)], vectors, method)
        if not vector.any():
            raise NnlmError(f"No word of {text[:50]!r} is in the vocabulary, so it has no vector.")
        return vector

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
        return evaluate_files(
            self.vectors(vectors), self.vocabulary, similarity, analogy, self.tokenizer.cut
        )

    def _kind(self, vectors: str | None) -> str:
        if vectors is None:
            vectors = next((k for k, of in STAGE_OF_VECTORS.items() if self.stages.find(of)), None)
            if vectors is None:
                raise NnlmError("This run has no vectors. Run it again with `--only svd`.")
        if vectors not in STAGE_OF_VECTORS:
            is_word = isinstance(vectors, str) and vectors in self.vocabulary
            advice = " For one word's, call `vector`." if is_word else if_meant_as_k(vectors)
            raise NnlmError(f"There are no vectors {vectors!r}. Choose nnlm or svd.{advice}")
        return vectors

    def _space(self, vectors: str | None) -> Space:
        kind = self._kind(vectors)
        if kind not in self._spaces:
            self._spaces[kind] = Space(self.vectors(kind))
        return self._spaces[kind]

    def _composer(self, vectors: str | None) -> "Composer":
        from nnlm.vectors.composition import Composer

        if (kind := self._kind(vectors)) not in self._composers:
            self._composers[kind] = Composer(self._space(kind).units, self.vocabulary)
        return self._composers[kind]

    def _encoder(self, vectors: str | None) -> "SentenceEncoder":
        from nnlm.vectors.sentences import SentenceEncoder

        if (kind := self._kind(vectors)) not in self._encoders:
            self._encoders[kind] = SentenceEncoder(self._composer(kind))
        return self._encoders[kind]

    def _is_one_word(self, tokens: list[str]) -> bool:
        return len(tokens) == 1 and tokens[0] in self.vocabulary

    def _unit(self, word: str, vectors: str | None) -> np.ndarray:
        if not (vector := self.vector(word, vectors)).any():
            raise NnlmError(
                f"The vector of {word!r} is all zeros: the training text says nothing about it."
            )
        return normalized(vector)

    def _as_unit(self, numbers: ArrayLike, vectors: str | None) -> np.ndarray:
        """A sentence vector opens with its text's place among the words."""
        dim, vector = self.vectors(vectors).shape[1], np.asarray(numbers).squeeze()
        is_numbers = vector.dtype.kind in "fiu" and np.isfinite(vector).all()
        if not is_numbers or vector.ndim > 1 or vector.size not in (dim, dim + SENTENCE_EXTRA):
            raise NnlmError(
                f"A vector is a row of {dim} finite numbers, or {dim + SENTENCE_EXTRA} for a "
                f"sentence. This has the shape {vector.shape}, of {vector.dtype}."
            )
        if not (vector := vector.ravel()[:dim]).any():
            raise NnlmError("The vector is all zeros, so no word is near it.")
        return normalized(vector / np.abs(vector).max()).astype(np.float32)

    def _best(
        self, space: Space, scores: np.ndarray, k: int, asked: list[str]
    ) -> list[tuple[str, float]]:
        left_out = self.vocabulary.ids([t for text in asked for t in self.query_tokens(text)])
        best = space.best(scores, k, left_out.tolist())
        return [(self.vocabulary.tokens[i].as_py(), float(scores[i])) for i in best.tolist()]

    @cached_property
    def _composers(self) -> dict[str, "Composer"]:
        return {}

    @cached_property
    def _encoders(self) -> dict[str, "SentenceEncoder"]:
        return {}

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {}

    @cached_property
    def _spaces(self) -> dict[str, Space]:
        return {}

    @cached_property
    def _ranks(self) -> dict[str, dict[str, int]]:
        from nnlm.vectors.characters import rank_characters

        words = self.vocabulary.tokens[FIRST_WORD:].to_pylist()
        return rank_characters(words, self.vocabulary.counts[FIRST_WORD:])
