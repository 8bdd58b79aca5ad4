"""The formats in which vectors are exported. Each is written a batch of rows at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nnlm.store.location import Location

NUMBERS_PER_BATCH = 1 << 20
# Floats neither repeat nor compress, so trying either only costs time.
PLAIN_FLOATS = {"use_dictionary": False, "compression": "none", "write_statistics": ["id"]}


def write_text(tokens: pa.Array, vectors: np.ndarray, file: Location) -> None:
    """word2vec's text format, with the fewest digits that give back the same float32."""
    _write_word2vec(tokens, vectors, file, as_decimals)


def write_binary(tokens: pa.Array, vectors: np.ndarray, file: Location) -> None:
    """word2vec's binary format."""
    _write_word2vec(tokens, vectors, file, _as_bytes)


def write_table(tokens: pa.Array, vectors: np.ndarray, file: Location) -> None:
    """Parquet with `id`, `token` and `vector`."""
    schema = pa.schema({"id": pa.int32(), "token": pa.string(), "vector": pa.list_(pa.float32())})
    with file.create() as sink, pq.ParquetWriter(sink, schema, **PLAIN_FLOATS) as writer:
        for rows in _batches(vectors):
            ids = np.arange(rows.start, rows.stop, dtype=np.int32)
            writer.write_table(
                pa.table([ids, tokens[rows], as_lists(vectors[rows])], schema=schema)
            )


WRITERS = {"txt": write_text, "bin": write_binary, "parquet": write_table}


def _write_word2vec(
    tokens: pa.Array, vectors: np.ndarray, file: Location, spell: Callable[[np.ndarray], pa.Array]
) -> None:
    with file.create() as sink:
        sink.write(b"%d %d\n" % vectors.shape)
        for rows in _batches(vectors):
            words, numbers = tokens[rows].cast(pa.binary()), spell(vectors[rows]).cast(pa.binary())
            lines = pc.binary_join_element_wise(words, b" ", numbers, b"\n", b"")
            sink.write(lines.buffers()[2][: lines.total_values_length])


def _batches(vectors: np.ndarray) -> Iterator[slice]:
    size, dim = vectors.shape
    step = max(1, NUMBERS_PER_BATCH // dim)
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def as_lists(vectors: np.ndarray) -> pa.Array:
    offsets = np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, vectors.ravel())


def as_decimals(vectors: np.ndarray) -> pa.Array:
    """Each row as text, with spaces between its numbers."""
    return pc.binary_join(as_lists(vectors).cast(pa.list_(pa.string())), " ")


def _as_bytes(vectors: np.ndarray) -> pa.Array:
    data = pa.py_buffer(vectors.astype("<f4").tobytes())
    return pa.Array.from_buffers(pa.binary(4 * vectors.shape[1]), len(vectors), [None, data])
