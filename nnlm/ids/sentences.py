"""Text as vocabulary ids: what the `encode` stage writes and every model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from nnlm.arrays.spans import offsets_of
from nnlm.ids.special import BOS, EOS
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Shard
from nnlm.store.tables import as_numpy, read_arrow, write_arrow


@dataclass(frozen=True)
class Sentences:
    """Sentences in reading order, without `<s>` and `</s>`."""

    ids: np.ndarray
    """int32, the words of all sentences, end to end."""
    offsets: np.ndarray
    """int64; sentence i is `ids[offsets[i]:offsets[i + 1]]`."""
    doc_ids: np.ndarray
    """int64, the document of each sentence."""
    opens: np.ndarray
    """bool, true for a sentence that may not see the one before it as context.

    That is the first of a document, or the first after a passage that went to another split.
    """

    def __len__(self) -> int:
        return len(self.doc_ids)

    @classmethod
    def concatenate(cls, texts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([text.ids for text in texts]),
            offsets_of(np.concatenate([np.diff(text.offsets) for text in texts])),
            np.concatenate([text.doc_ids for text in texts]),
            np.concatenate([text.opens for text in texts]),
        )

    def stream(self) -> np.ndarray:
        """The ids as language models read them: `</s>` after each sentence, `<s>` where one opens.

        Every id but `<s>` is a token to predict.
        """
        places = np.concatenate([self.offsets[1:], self.offsets[:-1][self.opens]])
        marks = np.repeat(np.array([EOS, BOS], np.int32), [len(self), self.opens.sum()])
        return np.insert(self.ids, places, marks)

    def per_token(self, per_sentence: np.ndarray) -> np.ndarray:
        """Each sentence's value, for each of its tokens and its `</s>`."""
        return np.repeat(per_sentence, np.diff(self.offsets) + 1)

    def write(self, file: Location) -> None:
        ids = pa.LargeListArray.from_arrays(self.offsets, self.ids)
        write_arrow(pa.table({"ids": ids, "doc_id": self.doc_ids, "opens": self.opens}), file)

    @classmethod
    def read(cls, file: Location) -> Self:
        ids, doc_ids, opens = (column.chunk(0) for column in read_arrow(file).columns)
        return cls(as_numpy(ids.values), as_numpy(ids.offsets), as_numpy(doc_ids), as_numpy(opens))


def shard_files(encoded: Built[Encoded], split: str = "train") -> list[Location]:
    """The files of one split, in order."""
    return [encoded.folder / shard["file"] for shard in encoded.result.shards[split]]


def shards_of_all_splits(encoded: Built[Encoded]) -> list[dict[str, Shard]]:
    """The whole corpus, as the shards that each task of `encode` wrote, by split."""
    by_task: dict[str, dict[str, Shard]] = {}
    for split, shards in encoded.result.shards.items():
        for shard in shards:
            by_task.setdefault(shard["file"].partition("/")[2], {})[split] = shard
    return [by_task[name] for name in sorted(by_task)]


def read_shards(folder: Location, shards: Mapping[str, Shard]) -> Sentences:
    return Sentences.concatenate(
        [Sentences.read(folder / each["file"]) for each in shards.values()]
    )
