"""The words of a run and their ids."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.errors import NnlmError
from nnlm.ids.special import FIRST_WORD, UNK
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, part_name, read_parquet

SUGGESTIONS = 5
FEW_TOKENS = 2000


class Vocabulary:
    def __init__(self, table: pa.Table) -> None:
        self.tokens: pa.Array = table["token"].combine_chunks()
        self.counts: np.ndarray = as_numpy(table["count"])

    @classmethod
    def read(cls, folder: Location) -> Self:
        """From the `vocab` stage's folder."""
        return cls(read_parquet(folder / part_name(0), ["token", "count"]))

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, token: str) -> bool:
        return token in self._id_by_token

    def ids(self, tokens: pa.Array | pa.ChunkedArray | Sequence[str]) -> np.ndarray:
        """The id of each token, with that of `<unk>` for the unknown ones."""
        if isinstance(tokens, pa.Array) and len(tokens) < FEW_TOKENS:
            tokens = tokens.to_pylist()  # Arrow would hash the whole vocabulary for each call.
        if not isinstance(tokens, pa.Array | pa.ChunkedArray):
            return np.array([self._id_by_token.get(token, UNK) for token in tokens], np.int32)
        return as_numpy(pc.index_in(tokens, self.tokens.cast(tokens.type)).fill_null(UNK))

    def id(self, token: str) -> int:
        if token not in self._id_by_token:
            raise NnlmError(f"{token!r} is not in the vocabulary.{self.suggestion(token)}")
        return self._id_by_token[token]

    @cached_property
    def _id_by_token(self) -> dict[str, int]:
        return dict(zip(self.tokens.to_pylist(), range(len(self)), strict=True))

    @cached_property
    def _words(self) -> list[str]:
        return list(self._id_by_token)[FIRST_WORD:]

    def spelt_like(self, token: str) -> list[str]:
        """A few words that share half of their characters with it, the closest first."""
        from rapidfuzz import fuzz, process

        close = process.extract(
            token[:50], self._words, scorer=fuzz.ratio, limit=SUGGESTIONS, score_cutoff=50
        )
        return [word for word, _, _ in close]

    def suggestion(self, token: str) -> str:
        """A sentence with the words that are spelt like it, if any are."""
        close = self.spelt_like(token)
        return f" Words that are: {', '.join(close)}." if close else ""


@lru_cache(maxsize=1)
def cached_vocabulary(folder: Location) -> Vocabulary:
    """One copy for all the tasks of a worker. A stage's folder never changes."""
    return Vocabulary.read(folder)
