"""How tables of n-grams are stored: a folder for each order, with a file for each counting task."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from nnlm.counts.ngrams import Ngrams
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, part_name, read_parquet, write_numbers


def ngram_file(folder: Location, order: int, task: int) -> Location:
    return folder / f"order={order}" / part_name(task)


def word_columns(order: int) -> list[str]:
    return [f"w{place}" for place in range(1, order + 1)]


def write_ngram_table(
    words: list[np.ndarray],
    values: Mapping[str, np.ndarray | pa.Array],
    highest: int,
    file: Location,
) -> None:
    """Lower orders carry the higher columns as nulls, so that reading all orders loses none."""
    nulls = [pa.nulls(len(words[0]), pa.int32())] * (highest - len(words))
    write_numbers(dict(zip(word_columns(highest), words + nulls, strict=True)) | dict(values), file)


def write_counts(ngrams: Ngrams, held_out: np.ndarray, highest: int, file: Location) -> None:
    """`held_out` is the part of each count that no model may see. Rows with no other come last."""
    continuations = ngrams.continuations
    if continuations is None or ngrams.order == 1:  # The first file's schema stands for all.
        continuations = (
            pa.nulls(len(ngrams), pa.int32()) if continuations is None else pa.array(continuations)
        )
    values = {"count": ngrams.counts, "continuations": continuations, "held_out": held_out}
    write_ngram_table(ngrams.words, values, highest, file)


def read_counts(file: Location, order: int, highest: int) -> Ngrams:
    """Those of the train split alone."""
    names = [*word_columns(order), *["continuations"] * (order < highest), "count", "held_out"]
    *columns, whole, held_out = map(as_numpy, read_parquet(file, names).columns)
    counts = whole - held_out
    counts.flags.writeable = False  # As the others are, so that kernels need one version.
    rows = np.count_nonzero(counts)
    columns = [column[:rows] for column in columns]
    return Ngrams(columns[:order], counts[:rows], columns[-1] if order < highest else None)
