"""The word vectors that a trained network yields."""

import numpy as np
import pyarrow as pa

from nnlm.neural.network import Network


def word_vectors(network: Network, vocab: pa.Table) -> np.ndarray:
    """[words, dim] in float32, a row per id."""
    table = network.words.weight.numpy()
    return table - table.mean(0) if network.shape.preset == "default" else table
