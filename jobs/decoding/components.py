"""The models of a mixture, each as tables of rows in ids of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa

from jobs.mix_sources import StoredModel
from jobs.stage import Work
from nnlm.corpus.files import SourceFile
from nnlm.counts.ngram_tables import ngram_file
from nnlm.ids.vocabulary import Vocabulary
from nnlm.ngram.arpa_reading import ArpaReader
from nnlm.ngram.mixing import unknown_words_in, unknown_words_of
from nnlm.ngram.model_tables import ModelPart, ModelRows, model_parts
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_parquet

# For each row of a part, in the task that sends it on.
MEMORY_PER_ROW = 400


@dataclass(frozen=True)
class Component:
    source: SourceFile | StoredModel
    folder: Location
    highest: int
    parts: list[ModelPart]
    """From the bigrams on."""
    words: pa.Array
    unigrams: ModelRows
    loads: np.ndarray
    """How many rows have each word as their pivot."""
    unknown_words: float
    """How many words `<unk>` is one of when it is exported."""

    @property
    def unknown_class(self) -> float:
        """What turns the `<unk>` of its rows into the class of all unknown words."""
        return self.unknown_words if isinstance(self.source, SourceFile) else 1


def read_components(work: Work, sources: list[SourceFile | StoredModel]) -> list[Component]:
    """A task for each. A compressed file can only be read from its start."""
    read = partial(_read, work.scratch, work.cluster.task_bytes // MEMORY_PER_ROW)
    return work.cluster.map(read, list(enumerate(sources)), step="reading models")


def _read(
    scratch: Location, most: int, numbered: tuple[int, SourceFile | StoredModel]
) -> Component:
    number, source = numbered
    if isinstance(source, StoredModel):
        return _stored(source)
    reader, folder, parts = ArpaReader(source), scratch / f"model-{number}", list[ModelPart]()
    highest, loads = len(reader.counts), np.zeros(len(reader.words), np.int64)
    for rows in _in_parts(reader, most):
        rows.write(folder, len(parts), highest)
        parts.append(ModelPart(len(rows.words), len(parts), len(rows.log_probs), 0))
        loads += np.bincount(rows.words[-2], minlength=len(loads))
    unknown_words = unknown_words_in(reader.unigrams.log_probs)
    return Component(
        source, folder, highest, parts, reader.words, reader.unigrams, loads, unknown_words
    )


def _in_parts(reader: ArpaReader, most: int) -> Iterator[ModelRows]:
    for _, pieces in groupby((rows for rows, _ in reader.rows()), lambda rows: len(rows.words)):
        held, size = list[ModelRows](), 0
        for rows in pieces:
            if size >= most:
                yield ModelRows.concatenate(held)
                held, size = [], 0
            held.append(rows)
            size += len(rows.log_probs)
        yield ModelRows.concatenate(held)


def _stored(source: StoredModel) -> Component:
    model, vocab = source
    (first, *parts), highest = model_parts(model), model.result.order
    words, loads = Vocabulary.read(vocab.folder).tokens, np.zeros(vocab.result.size, np.int64)
    for part in parts:
        file = ngram_file(model.folder, part.order, part.task)
        pivots = as_numpy(read_parquet(file, [f"w{part.order - 1}"])[0])
        loads += np.bincount(pivots, minlength=len(loads))
    unigrams, unknown_words = (
        ModelRows.read(model.folder, first, highest),
        unknown_words_of(vocab.result),
    )
    return Component(source, model.folder, highest, parts, words, unigrams, loads, unknown_words)
