"""A batch of records, cut into sentences of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from nnlm.arrays.spans import kept_lengths, offsets_of
from nnlm.arrays.strings import string_array, string_buffers
from nnlm.text.utf8 import TokenBuffers


@dataclass(frozen=True)
class Tokens:
    values: pa.Array | pa.ChunkedArray
    """Every token, as strings or dictionary-encoded."""
    sentence_offsets: np.ndarray
    """Where each sentence starts among the tokens. None is empty."""
    record_offsets: np.ndarray
    """Where each record starts among the sentences."""

    @classmethod
    def of(cls, buffers: TokenBuffers) -> Self:
        return cls(string_array(buffers.data, buffers.offsets), *buffers[2:])

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        return cls(
            pa.chunked_array([c for b in batches for c in getattr(b.values, "chunks", [b.values])]),
            offsets_of(np.concatenate([np.diff(batch.sentence_offsets) for batch in batches])),
            offsets_of(np.concatenate([np.diff(batch.record_offsets) for batch in batches])),
        )

    @property
    def buffers(self) -> TokenBuffers:
        """Of values that are strings. They are copied, since kernels make writable ones."""
        values = self.values.combine_chunks() if hasattr(self.values, "chunks") else self.values
        data, offsets = (buffer.copy() for buffer in string_buffers(values))
        return TokenBuffers(data, offsets, self.sentence_offsets, self.record_offsets)

    @property
    def record_token_offsets(self) -> np.ndarray:
        return self.sentence_offsets[self.record_offsets]

    def keep(self, kept: np.ndarray) -> Self:
        """Only the tokens where `kept` is true, and the sentences that still have one."""
        if kept.all():
            return self
        return self.with_values(self.values.filter(kept), kept_lengths(kept, self.sentence_offsets))

    def with_values(self, values: pa.Array | pa.ChunkedArray, lengths: np.ndarray) -> Self:
        """`lengths` are those of the sentences now. An empty one goes."""
        return replace(
            self,
            values=values,
            sentence_offsets=offsets_of(lengths[lengths > 0]),
            record_offsets=offsets_of(lengths > 0)[self.record_offsets],
        )
