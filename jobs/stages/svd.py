"""Truncated SVD of a count matrix that stays spread over Spark's tasks.

Tasks weigh the counts and keep them as block files. The driver holds only dense arrays with a row
for each word, and hands them to the tasks as files too, which is much faster than a broadcast.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from jobs.stage import Work
from jobs.stages import cooccur
from nnlm.errors import NnlmError
from nnlm.ids.sentences import read_shards, shards_of_all_splits
from nnlm.ids.special import FIRST_WORD
from nnlm.ids.vocabulary import Vocabulary
from nnlm.settings.models import SvdSettings
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Cooccurrences, Encoded, Svd, TermCounts, Vocab
from nnlm.store.tables import as_numpy, parquet_files, part_name, read_parquet
from nnlm.vectors.arrays import VECTORS_FILE, read_array, write_array
from nnlm.vectors.column_block import ColumnBlock
from nnlm.vectors.contexts import Contexts
from nnlm.vectors.factors import write_factor, write_singular_values
from nnlm.vectors.lanczos import centred, truncated_svd
from nnlm.vectors.products import StoredColumnBlock, in_cache_lines
from nnlm.vectors.refinement import MOST_TOKENS, refine, with_word_order
from nnlm.vectors.weighting import Margins, keep_probabilities, weigh

# Context, word and count. Co-occurrences are symmetric, so their rows serve as their columns.
COLUMNS = {"cooccur": ("row", "col", "weight"), "termdoc": ("doc_id", "word", "count")}
CELLS_PER_BLOCK = 1 << 21
# Below this, a pass over the matrix takes less time than starting a task.
FEW_CELLS = 1 << 20
# Evening out the directions of fewer vectors would leave them all far apart.
FEWEST_WORDS_TO_REFINE = 2000


@dataclass(frozen=True)
class Matrix:
    """The weighted matrix, as it lies in block files."""

    folder: Location
    blocks: list[Location]
    size: int
    cells: int
    dtype: type[np.floating]


def build(
    work: Work,
    vocab: Built[Vocab],
    text: Built[Encoded] | None,
    pairs: Built[Cooccurrences] | None,
    terms: Built[TermCounts] | None,
) -> Svd:
    """Of `pairs` or `terms`, or else of the pairs that subsampling leaves in `text`."""
    svd, size, table = work.settings.svd, vocab.result.size, pairs or terms
    counts_of_words = Vocabulary.read(vocab.folder).counts
    if np.count_nonzero(counts_of_words[FIRST_WORD:]) < 2:
        raise NnlmError(
            "The text has too few distinct words for SVD: the vocabulary holds one. Add text, "
            "lower vocab.min_count, or leave svd out with --only."
        )
    folder = table.folder if table else work.folder / "pairs"
    if text:
        keep = keep_probabilities(counts_of_words, svd.subsample)
        cooccur.build(replace(work, folder=folder), text, vocab, keep, svd.seed)
    counts = parquet_files(folder)
    margins = _sum_margins(work, counts, size)
    matrix = _weigh_matrix(work, counts, margins, terms.result.documents if terms else size)
    gram = _GramProduct(work, matrix)
    values, left = truncated_svd(
        centred(gram) if svd.center else gram,
        matrix.size,
        svd.dim,
        # Small matrices are cheap to solve closely. Singular values err by about its square.
        tolerance=min(1e-9 * matrix.cells, 0.02),
        dtype=matrix.dtype,
    )
    if not svd.center:
        left[margins.cells == 0] = 0  # Not the rounding noise, which a cosine would blow up.
    vectors = (left * values**svd.power).astype(np.float32)
    if text and size >= FEWEST_WORDS_TO_REFINE and not svd.center:
        vectors = _refined(work, vectors, text, Vocabulary.read(vocab.folder))
    write_array(vectors, work.folder / VECTORS_FILE)
    _write_factors(work, matrix, values, left)
    return Svd(cells=matrix.cells, passes=gram.passes, singular_values=values.tolist())


def _refined(
    work: Work, rows: np.ndarray, text: Built[Encoded], vocabulary: Vocabulary
) -> np.ndarray:
    """A word that the text says nothing about keeps its zeros."""
    shards, counts = shards_of_all_splits(text), vocabulary.counts
    shards = shards[:: math.ceil(counts.sum() / MOST_TOKENS)]
    work.progress("refining", 0, 3, "steps")
    contexts = Contexts.of((read_shards(text.folder, each).stream() for each in shards), counts)
    work.progress("refining", 1, 3, "steps")
    ordered = with_word_order(rows, counts, contexts)
    work.progress("refining", 2, 3, "steps")
    vectors = refine(ordered, vocabulary.tokens.to_pylist(), counts, contexts)
    return vectors * rows.any(axis=1, keepdims=True)


def _sum_margins(work: Work, counts: list[Location], size: int) -> Margins:
    task = partial(_margins_of, work.settings.svd.source, size)
    shares = work.cluster.map(task, _round_robin(counts, work.cluster.slots), step="summing counts")
    return reduce(add, shares, Margins.empty(size))


def _margins_of(source: str, size: int, files: Sequence[Location]) -> Margins:
    shares = (Margins.of(block, size) for file in files for block in _read_counts(source, file))
    return reduce(add, shares, Margins.empty(size))


def _read_counts(source: str, file: Location) -> list[ColumnBlock]:
    table = read_parquet(file, COLUMNS[source])
    if not table.num_rows:
        return []
    return list(ColumnBlock.of_cells(*map(as_numpy, table.columns)).split(CELLS_PER_BLOCK))


def _weigh_matrix(work: Work, counts: list[Location], margins: Margins, contexts: int) -> Matrix:
    svd, size, folder = work.settings.svd, len(margins.totals), work.scratch / "blocks"
    if not margins.cells.any():
        raise NnlmError(
            "SVD has nothing to reduce: no sentence has two words of the vocabulary. Lower "
            "vocab.min_count, set svd.source = 'termdoc', or leave svd out with --only."
        )
    # Squaring the singular values doubles their range, which only PPMI keeps narrow.
    single = svd.weighting == "ppmi" and margins.cells.sum() > FEW_CELLS
    dtype = np.float32 if single else np.float64
    task = partial(_weigh_file, svd, margins, contexts, folder, dtype)
    written = work.cluster.map(task, counts, step="weighing")
    cells = {file: count for files in written for file, count in files.items()}
    if not any(cells.values()):
        raise NnlmError(
            "PPMI is zero everywhere: no word prefers any context, as when the corpus is one "
            "document. Set svd.source = 'cooccur', or choose another svd.weighting."
        )
    return Matrix(folder, list(cells), size, sum(cells.values()), dtype)


def _weigh_file(
    svd: SvdSettings,
    margins: Margins,
    contexts: int,
    folder: Location,
    dtype: type[np.floating],
    file: Location,
) -> dict[Location, int]:
    """Write one file of counts as weighted blocks, and return the number of cells in each."""
    cells = {}
    for number, counts in enumerate(_read_counts(svd.source, file)):
        block, target = weigh(counts, svd, margins, contexts), folder / f"{file.name}-{number}"
        StoredColumnBlock.of(block, len(margins.totals), dtype).write(target)
        cells[target] = len(block.words)
    return cells


class _GramProduct:
    """A·Aᵀ times a dense array. Each task multiplies its blocks, and the driver adds the shares."""

    def __init__(self, work: Work, matrix: Matrix) -> None:
        self.cluster, self.matrix, self.passes = work.cluster, matrix, 0
        # Each task leaves the driver an array to add, so beyond this number more are slower.
        useful = math.ceil(math.sqrt(matrix.cells / matrix.size) / 2)
        self.groups = _round_robin(matrix.blocks, min(self.cluster.slots, max(useful, 1)))

    def __call__(self, dense: np.ndarray) -> np.ndarray:
        self.passes += 1
        if self.matrix.cells <= FEW_CELLS:
            return _gram_product(dense, self.matrix.blocks)
        # A folder for each pass, so that a straggler of an earlier one cannot overwrite a share.
        folder = self.matrix.folder / f"pass-{self.passes}"
        write_array(dense, folder / "dense.npy")
        task = partial(_write_share, folder / "dense.npy")
        shares = self.cluster.map(task, self.groups, step=f"multiplying, pass {self.passes}")
        total = np.zeros_like(dense)
        for share in shares:
            total += read_array(share)
        folder.remove()
        return total


def _gram_product(dense: np.ndarray, blocks: Sequence[Location]) -> np.ndarray:
    dense, total = in_cache_lines(dense), in_cache_lines(np.zeros_like(dense))
    for file in blocks:
        StoredColumnBlock.read(file).add_gram_product(dense, total)
    return total


def _write_share(dense: Location, blocks: Sequence[Location]) -> Location:
    share = dense.parent / f"{blocks[0].name}.npy"
    write_array(_gram_product(read_array(dense), blocks), share)
    return share


def _write_factors(work: Work, matrix: Matrix, values: np.ndarray, left: np.ndarray) -> None:
    write_singular_values(values, work.folder / "singular_values.parquet")
    write_factor(np.arange(matrix.size), left, work.folder / "left" / part_name(0))
    scaled = matrix.folder / "scaled.npy"
    write_array(left / np.where(values > 0, values, 1).astype(left.dtype), scaled)
    task = partial(_write_right_factor, scaled, work.folder / "right")
    work.cluster.map(task, list(enumerate(matrix.blocks)), step="writing the right factor")


def _write_right_factor(scaled: Location, folder: Location, numbered: tuple[int, Location]) -> None:
    """V = Aᵀ·U/σ. That holds under centring too, where each column of U sums to zero."""
    block = StoredColumnBlock.read(numbered[1])
    write_factor(block.contexts, block.project(read_array(scaled)), folder / part_name(numbered[0]))


def _round_robin(files: list[Location], groups: int) -> list[list[Location]]:
    return [files[first::groups] for first in range(min(groups, len(files)))]
