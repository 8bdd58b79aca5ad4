"""datatrove's perplexity filter and its MinHash, each as a command on every core.

It needs `datatrove[io]`, tokenizers, sentencepiece, kenlm, spacy, jieba and `xxhash<4`.
"""

import os
import sys
from pathlib import Path

import kenlm
import sentencepiece
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.filters import LambdaFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import ParquetWriter
from datatrove.utils.perplexity import KenlmModel

CORES = os.cpu_count()


def pieces(corpus: str, folder: str) -> None:
    """Fit SentencePiece, and print the corpus as lmplz is to read it."""
    model = KenlmModel("", "")
    lines = [model.normalize(line) for line in Path(corpus).read_text("utf-8").split("\n")]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines[::20]), model_prefix=f"{folder}/pieces", vocab_size=32_000
    )
    cutter = sentencepiece.SentencePieceProcessor(f"{folder}/pieces.model")
    sys.stdout.writelines(" ".join(cutter.encode_as_pieces(line)) + "\n" for line in lines)


class Perplexity:
    """datatrove's own scorer, on local models. Without CCNet's normalisation it is fastest."""

    def __init__(self, folder: str, normalize: bool) -> None:
        self.folder, self.normalize, self.model = folder, normalize, None

    def __call__(self, document) -> bool:
        if not self.model:
            self.model = KenlmModel("", "")
            self.model._model = kenlm.Model(f"{self.folder}/pieces.binary")
            cutter = sentencepiece.SentencePieceProcessor(f"{self.folder}/pieces.model")
            self.model.tokenizer._model = cutter
        document.metadata["perplexity"] = self.model.get_perplexity(document.text, self.normalize)
        return True


def perplexity(source: str, target: str, models: str, normalize: str) -> None:
    score = LambdaFilter(Perplexity(models, normalize == "normalized"))
    _run([JsonlReader(source), score, ParquetWriter(f"{target}/table")], f"{target}/log")


def near_copies(source: str, target: str) -> None:
    signatures, buckets, copies = (f"{target}/{name}" for name in ("sigs", "buckets", "copies"))
    sign = minhash.MinhashDedupSignature(signatures, language="zh")
    _run([JsonlReader(source), sign], f"{target}/log-1")
    bands = minhash.MinhashConfig().num_buckets
    _run([minhash.MinhashDedupBuckets(signatures, buckets)], f"{target}/log-2", bands)
    _run([minhash.MinhashDedupCluster(buckets, copies)], f"{target}/log-3", 1)
    drop = minhash.MinhashDedupFilter(copies)
    _run([JsonlReader(source), drop, ParquetWriter(f"{target}/table")], f"{target}/log-4")


def _run(steps: list, log: str, tasks: int = CORES) -> None:
    workers = min(tasks, CORES)
    LocalPipelineExecutor(steps, tasks=tasks, workers=workers, logging_dir=log).run()


if __name__ == "__main__":
    {each.__name__: each for each in (pieces, perplexity, near_copies)}[sys.argv[1]](*sys.argv[2:])
