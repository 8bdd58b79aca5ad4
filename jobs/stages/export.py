"""One kind of word vectors in each of the exported formats."""

from concurrent.futures import ThreadPoolExecutor

from jobs.stage import Work
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.record import Facts
from nnlm.vectors.arrays import STAGE_OF_VECTORS, VECTORS_FILE, read_array
from nnlm.vectors.formats import WRITERS


def build(work: Work) -> Facts:
    kind = work.stage.removeprefix("export_")
    vectors = read_array(work.inputs[STAGE_OF_VECTORS[kind]].folder / VECTORS_FILE)
    tokens = Vocabulary.read(work.inputs["vocab"].folder).tokens
    with ThreadPoolExecutor(len(WRITERS)) as pool:
        writes = [
            pool.submit(write, tokens, vectors, work.folder / f"{kind}.{suffix}")
            for suffix, write in WRITERS.items()
        ]
        for done, write in enumerate(writes, 1):
            write.result()
            work.progress("writing", done, len(writes), "files")
    return {"words": vectors.shape[0], "dim": vectors.shape[1]}
