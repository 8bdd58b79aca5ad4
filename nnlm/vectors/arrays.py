"""The arrays that stages hand on, word vectors above all."""

import numpy as np
import pyarrow as pa

from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import NeuralModel, Svd

VECTORS_FILE = "vectors.npy"
STAGE_OF_VECTORS: dict[str, type[NeuralModel | Svd]] = {"nnlm": NeuralModel, "svd": Svd}
"""The stage whose folder holds each kind of vectors, the preferred kind first."""


def read_vectors(model: Built[NeuralModel | Svd]) -> np.ndarray:
    return read_array(model.folder / VECTORS_FILE)


def write_array(array: np.ndarray, file: Location) -> None:
    with file.create() as sink:
        header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        np.lib.format.write_array_header_1_0(sink, header)
        sink.write(pa.py_buffer(np.ascontiguousarray(array).reshape(-1)))


def read_array(file: Location) -> np.ndarray:
    """A read-only `.npy` array. A local one is mapped, so only what is used gets read."""
    with file.open() as source:
        np.lib.format.read_magic(source)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(source)
        array = np.frombuffer(source.read_buffer(), dtype)
    array.flags.writeable = False
    return array.reshape(shape, order="F" if by_column else "C")
