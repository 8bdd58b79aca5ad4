"""Turns the default network's embedding table into word vectors."""

from collections.abc import Sequence

import pyarrow as pa
import torch
from torch import Tensor

from nnlm.neural.windows import CHUNK_LENGTH, RowGroup, read_row_group
from nnlm.vectors.contexts import Contexts
from nnlm.vectors.refinement import MOST_TOKENS, refine

# Contexts are gathered from about as much text as training saw, but from this much if there is.
FEWEST_TOKENS = 25_000_000


def refine_vectors(
    table: Tensor, vocab: pa.Table, row_groups: Sequence[RowGroup], trained: int
) -> Tensor:
    """A vector of length 1 for each row of `table`, after `trained` tokens of these row groups."""
    wanted = min(max(trained, FEWEST_TOKENS), MOST_TOKENS)
    row_groups = row_groups[:: max(sum(row_group.tokens for row_group in row_groups) // wanted, 1)]
    streams = (read_row_group(each)[0][:, -CHUNK_LENGTH:].ravel() for each in row_groups)
    counts, rows = vocab["count"].to_numpy(), table.detach().float().numpy()
    contexts = Contexts.of(streams, counts)
    return torch.from_numpy(refine(rows, vocab["token"].to_pylist(), counts, contexts))
