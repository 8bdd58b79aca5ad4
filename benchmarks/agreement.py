"""Compare our numbers with lmplz's and GloVe's: `python -m benchmarks.agreement CORPUS WORK`."""

import shlex
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

from benchmarks.corpora import enlarged, read_batches
from benchmarks.counts import GLOVE, LMPLZ, TOKENIZED
from benchmarks.harness import measure, nnlm_job
from jobs.stages.glove import RECORD
from nnlm.arrays.hashing import hash_words

GLOVE_TRAINING = (
    "cd {out}; shuffle -memory 1 < {ours}/cooccurrence.bin > shuffled.bin; "
    "glove -input-file shuffled.bin -vocab-file {ours}/vocab.txt -iter 1 -vector-size 8 -threads 2"
)


def main(corpus: Path, work: Path) -> None:
    text = enlarged(corpus, 1, work)
    with tempfile.TemporaryDirectory(dir=work) as name:
        theirs, ours = Path(name), Path(name, "ours/latest")
        fields = {"text": shlex.quote(str(text)), "out": shlex.quote(name)}
        measure(f"{LMPLZ}; {GLOVE}".format(memory="4G", glove_gb=4, **fields))
        measure(nnlm_job(text, theirs / "ours", "arpa,glove", *TOKENIZED))
        _report("ARPA entries", _arpa(theirs / "model.arpa"), _arpa(ours / "arpa/model.arpa"))
        _report("co-occurrences", _cells(theirs), _cells(ours / "glove"))
        measure(GLOVE_TRAINING.format(ours=shlex.quote(str(ours / "glove")), **fields))
        vectors = (theirs / "vectors.txt").read_bytes().count(b"\n")
        print(f"GloVe's shuffle and glove made {vectors:,} vectors from our export")


def _arpa(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """The hash of each n-gram, and its probability and back-off."""
    keys, numbers = [], []
    for lines in read_batches(file):
        lines = pc.utf8_rtrim(lines.filter(pc.match_substring(lines, "\t")), "\n")
        no_backoff, tab = (pa.scalar(text, lines.type) for text in ("0", "\t"))
        fields = pc.split_pattern(pc.binary_join_element_wise(lines, no_backoff, tab), "\t")
        keys.append(hash_words(pc.list_element(fields, 1)))
        numbers.append(np.stack([pc.list_element(fields, at).cast("float32") for at in (0, 2)], 1))
    return np.concatenate(keys), np.concatenate(numbers)


def _cells(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The hash of each pair of words, and its weight."""
    words = [line.split(b" ")[0] for line in (folder / "vocab.txt").read_bytes().splitlines()]
    hashes = hash_words(pa.array([b"", *words], pa.large_string()))
    cells = np.fromfile(folder / "cooccurrence.bin", RECORD)
    return hashes[cells["word1"]] * np.uint64(3) + hashes[cells["word2"]], cells["value"]


def _report(what: str, *tables: tuple[np.ndarray, np.ndarray]) -> None:
    orders = [np.argsort(keys) for keys, _ in tables]
    (their_keys, theirs), (our_keys, ours) = (
        (keys[order], numbers[order]) for (keys, numbers), order in zip(tables, orders, strict=True)
    )
    if not np.array_equal(their_keys, our_keys):
        raise SystemExit(
            f"The {what} differ: the peer has {len(theirs):,} and we have {len(ours):,}"
        )
    print(
        f"The same {len(ours):,} {what}; they differ by at most {np.abs(theirs - ours).max():.1e}"
    )


if __name__ == "__main__":
    typer.run(main)
