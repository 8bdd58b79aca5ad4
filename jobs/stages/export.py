"""One kind of word vectors in some of the exported formats."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from jobs.stage import Work
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.record import Built
from nnlm.store.results import NeuralModel, Svd, Vocab
from nnlm.vectors.arrays import read_vectors
from nnlm.vectors.formats import WRITERS


def build(
    work: Work, files: Sequence[str], model: Built[Svd | NeuralModel], vocab: Built[Vocab]
) -> None:
    vectors, tokens = read_vectors(model), Vocabulary.read(vocab.folder).tokens
    with ThreadPoolExecutor(len(files)) as pool:
        writes = [
            pool.submit(WRITERS[file.rpartition(".")[2]], tokens, vectors, work.folder / file)
            for file in files
        ]
        for done, write in enumerate(writes, 1):
            write.result()
            work.progress("writing", done, len(writes), "files")
