import numpy as np
import pytest
import scipy.sparse

from nnlm.store.location import Location
from nnlm.vectors.column_block import ColumnBlock
from nnlm.vectors.products import StoredColumnBlock


@pytest.mark.parametrize("cells", [1, 7, 10_000])
@pytest.mark.parametrize("width", [1, 32, 77])
def test_blocks_of_any_size_multiply_as_the_whole_matrix_does(cells, width, tmp_path):
    random = np.random.default_rng(cells)
    transposed = random.normal(size=(25, 18)) * (random.random((25, 18)) < 0.15)
    sparse = scipy.sparse.coo_array(transposed)
    dense, total = random.normal(size=(18, width)), np.zeros((18, width))
    projected, file = np.zeros((25, width)), Location.parse(tmp_path / "block")
    for piece in ColumnBlock.of_cells(sparse.row, sparse.col, sparse.data).split(cells):
        StoredColumnBlock.of(piece.positive(), 18, np.float64).write(file)
        block = StoredColumnBlock.read(file)
        block.add_gram_product(dense, total)
        projected[block.contexts] = block.project(dense)
    positive = np.maximum(transposed, 0)
    np.testing.assert_allclose(projected, positive @ dense, atol=1e-12)
    np.testing.assert_allclose(total, positive.T @ positive @ dense, atol=1e-12)


def test_very_many_short_documents_keep_their_own_columns():
    contexts = np.arange(150_000)
    pieces = ColumnBlock.of_cells(contexts, np.zeros(len(contexts), np.int32), contexts + 1).split(
        10**6
    )
    stored = (StoredColumnBlock.of(piece, 1, np.float64) for piece in pieces)
    projected = np.concatenate([block.project(np.ones((1, 1))) for block in stored])
    assert np.array_equal(projected[:, 0], contexts + 1)
