"""Each chunk's verdicts. They are kept under a hash of its text, so no text is scored twice."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

import nnlm
from jobs.filtering.sources import ChosenModel
from nnlm.arrays.strings import string_array, string_buffers
from nnlm.corpus import duplicates, minhash
from nnlm.corpus.records import Reading
from nnlm.corpus.rows import Chunk, texts_of
from nnlm.filtering.judging import VERDICT, Judge, WordOrder
from nnlm.store.checksums import DamagedFile
from nnlm.store.location import Location
from nnlm.store.results import NgramModel
from nnlm.store.tables import read_arrow
from nnlm.text.utf8 import decode

KINDS = {
    "verdicts": VERDICT,
    "hashes": duplicates.TEXT_HASH,
    "sketches": np.dtype((np.uint8, minhash.BINS)),
}
"""What may be known of each row."""
_CHECKSUM_BYTES = 8


class Scores(NamedTuple):
    cache: Location
    key: str

    def file(self, kind: str) -> Location:
        return self.cache / f"{self.key}.{kind}"

    def read(self, kind: str) -> np.ndarray:
        if (rows := self.read_if_whole(kind)) is None:
            raise DamagedFile(self.file(kind))
        return rows

    def read_if_whole(self, kind: str) -> np.ndarray | None:
        data = memoryview(self.file(kind).read_if_there() or b"")
        checksum, rows = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        return np.frombuffer(rows, KINDS[kind]) if checksum == xxhash.xxh3_64_digest(rows) else None

    def write(self, kind: str, rows: bytes) -> None:
        with self.file(kind).create() as sink:
            sink.writelines([xxhash.xxh3_64_digest(rows), rows])


@lru_cache(maxsize=1)
def open_judge(model: ChosenModel) -> Judge:
    """One for all the tasks of a worker. The workers of a machine map the same files."""
    run, word_order = nnlm.load(model.run), None
    # The other estimates find most real text less likely than its words alone would be.
    if run.stages.find(NgramModel) and run.settings["ngram.smoothing"] not in ("add-k", "mle"):
        word_order = WordOrder.of(run.language_model("ngram").scorer, run.vocabulary.counts)
    return Judge(run.language_model(model.name), word_order)


@dataclass(frozen=True)
class Scoring:
    model: ChosenModel
    reading: Reading
    cache: Location
    kinds: tuple[str, ...]
    version: int

    def score(self, chunk: Chunk) -> Scores:
        texts = texts_of(read_arrow(chunk.file), self.reading)
        data, offsets = string_buffers(texts)
        key = xxhash.xxh3_128(f"{self.version} {self.model.digest}".encode())
        key.update((offsets - offsets[0]).data)
        key.update(data[offsets[0] : offsets[-1]].data)
        scores = Scores(self.cache, key.hexdigest())
        if any(scores.read_if_whole(kind) is None for kind in self.kinds):
            for kind, rows in self.measure(texts).items():
                scores.write(kind, b"".join(rows))
        return scores

    def measure(self, texts: pa.Array) -> dict[str, list[bytes]]:
        judge, found = open_judge(self.model), {kind: list[bytes]() for kind in self.kinds}
        for tokens, verdicts in judge.batches(texts):
            found["verdicts"].append(verdicts.tobytes())
            data, offsets = string_buffers(tokens.values)
            offsets = offsets[tokens.record_token_offsets]
            if "hashes" in found:
                found["hashes"].append(duplicates.text_hashes(data, offsets))
            if "sketches" in found:
                chars = decode(*string_buffers(string_array(data, offsets)))
                found["sketches"].append(minhash.sketch(chars, len(verdicts)).tobytes())
        return found
