"""Arrow's strings as the bytes and offsets that kernels take."""

import numpy as np
import pyarrow as pa


def string_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes and the offsets of a `large_string` array, without a copy."""
    _, offsets, data = texts.buffers()
    views = (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1],
    )
    for view in views:
        view.flags.writeable = False  # One signature for the kernels, wherever the buffer is from.
    return views


def string_array(data: np.ndarray, offsets: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
