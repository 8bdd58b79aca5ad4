"""An inverted index: for each id, the places that hold it."""

from collections.abc import Sequence

import numpy as np


class Postings:
    def __init__(self, columns: Sequence[np.ndarray], ids: int) -> None:
        """A place holds the ids that the columns have there. All are less than `ids`."""
        keys = np.array(columns, np.int64)
        keys <<= 32
        keys |= np.arange(keys.shape[1])
        keys = keys.ravel()
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) > 0] if len(columns) > 1 else keys
        self._starts = np.searchsorted(keys, np.arange(ids + 1) << 32)
        self._places = keys.astype(np.uint32)

    def __getitem__(self, id_: int) -> np.ndarray:
        """In rising order."""
        return self._places[self._starts[id_] : self._starts[id_ + 1]]
