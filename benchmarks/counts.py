"""Counts and n-gram models beside KenLM, GloVe and Spark's NGram, as whole commands.

python -m benchmarks.counts CORPUS WORK [--case NAME]... [--copies N]...
"""

import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import typer

import nnlm
from benchmarks.corpora import enlarged
from benchmarks.harness import Measurement, measure, nnlm_job

# As the peers work: on all the text, and with every word.
AS_PEERS = (
    "input.holdout=0",
    "vocab.min_count=1",
    "vocab.max_size=0",
    "ngram.order=5",
    "cooccur.window=5",
    "cooccur.weighting=harmonic",
)
TOKENIZED = (*AS_PEERS, "text.tokenizer=whitespace")

# The copies repeat many 5-grams, which leaves that order without discounts.
LMPLZ = "lmplz -o 5 --discount_fallback -S {memory} -T {out}/ --text {text} --arpa {out}/model.arpa"
GLOVE = (
    "vocab_count -min-count 1 < {text} > {out}/vocab.txt; "
    "cooccur -memory {glove_gb} -window-size 5 "
    "-vocab-file {out}/vocab.txt -overflow-file {out}/overflow < {text} > {out}/cooccurrence.bin"
)
PEERS = "{python} -m benchmarks.peers"
CHAIN = f"{PEERS} rjieba {{text}} {{out}}/cut; " + f"{LMPLZ}; {GLOVE}".replace(
    "{text}", "{out}/cut"
)


class Case(NamedTuple):
    outputs: str
    peer: str
    command: str
    programs: tuple[str, ...] = ()
    is_raw: bool = False


CASES = {
    "arpa": Case("arpa", "lmplz", LMPLZ, ("lmplz",)),
    "cooccur": Case("cooccur", "vocab_count, cooccur", GLOVE, ("vocab_count", "cooccur")),
    "ngrams": Case("ngrams", "Spark's NGram", f"{PEERS} spark-ngram {{text}} {{out}}/ngrams"),
    "raw": Case(
        "arpa,cooccur", "rjieba, lmplz, GloVe", CHAIN, ("lmplz", "vocab_count", "cooccur"), True
    ),
}


def main(
    corpus: Path,
    work: Path,
    case: list[str] = [*CASES, "score", "scale"],  # noqa: B006
    copies: list[int] = [1, 5],  # noqa: B006
    memory: str = "12G",
    glove_gb: float = 4,
) -> None:
    """MEMORY is lmplz's, and GLOVE_GB is cooccur's."""
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as out:  # Compiles the kernels, if need be.
        Path(out, "warm.txt").write_text("我爱北京。\n" * 100, "utf-8")
        measure(nnlm_job(Path(out, "warm.txt"), Path(out, "out"), "arpa,cooccur", *AS_PEERS))
    print(
        "| case | size | command | wall s | CPU s | peak MB | largest process MB | times faster |"
    )
    print("| --- " * 8 + "|")
    for name in case:
        if name == "scale":
            _scale(corpus, work)
        elif name == "score":
            _score(enlarged(corpus, 1, work), enlarged(corpus, 2, work), work)
        elif missing := [program for program in CASES[name].programs if not shutil.which(program)]:
            print(f"Skipped {name}: {', '.join(missing)} is not on the PATH.", file=sys.stderr)
        else:
            for size in copies:
                text = enlarged(corpus, size, work, spaced=not CASES[name].is_raw)
                _compare(name, size, text, work, memory=memory, glove_gb=glove_gb)


def _compare(name: str, size: int, text: Path, work: Path, **options: object) -> None:
    case = CASES[name]
    settings = AS_PEERS if case.is_raw else TOKENIZED
    fields = {"text": shlex.quote(str(text)), "python": shlex.quote(sys.executable), **options}
    peer = _in_scratch(work, lambda out: case.command.format(out=shlex.quote(out), **fields))
    ours = _in_scratch(work, lambda out: nnlm_job(text, out, case.outputs, *settings))
    _print_row(name, size, case.peer, peer)
    _print_row(name, size, "nnlm job", ours, f"{peer.wall / ours.wall:.1f}")


def _scale(corpus: Path, work: Path) -> None:
    for size in (2, 10):
        text = enlarged(corpus, size, work)
        ours = _in_scratch(work, lambda out: nnlm_job(text, out, "arpa,cooccur", *TOKENIZED))  # noqa: B023
        _print_row("scale", size, f"nnlm job, {ours.wall / size:.1f} s for each copy", ours)


def _score(text: Path, doubled: Path, work: Path) -> None:
    """Score the second copy, which the model of the first has seen only in part."""
    import kenlm

    with tempfile.TemporaryDirectory(dir=work) as out:
        unseen = Path(out, "unseen.txt")
        lines = doubled.read_bytes().splitlines(keepends=True)
        unseen.write_bytes(b"".join(lines[len(lines) // 2 :]))
        measure(nnlm_job(text, Path(out, "out"), "arpa", *TOKENIZED))
        run, config = nnlm.load(Path(out, "out")), kenlm.Config()
        run.score(["我"])
        config.show_progress = False
        peer = kenlm.Model(f"{out}/out/latest/arpa/model.arpa", config)
        scorers = {
            "kenlm": lambda: sum(map(peer.score, unseen.open("rb"))),
            "run.score_file": lambda: run.score_file(unseen)["log10_prob"],
            "run.score": lambda: run.score(unseen.open(encoding="utf-8"))["log10_prob"],
        }
        for name, scorer in scorers.items():
            start, total = time.perf_counter(), scorer()
            seconds = time.perf_counter() - start
            print(f"| score | 1x | {name}, log10 {total:,.0f} | {seconds:.1f} | | | | |")


def _in_scratch(work: Path, command: Callable[[str], list[object] | str]) -> Measurement:
    with tempfile.TemporaryDirectory(dir=work) as out:
        return measure(command(out))


def _print_row(name: str, size: int, command: str, found: Measurement, ratio: str = "") -> None:
    figures = f"{found.wall:.1f} | {found.cpu:.1f} | {found.peak_mb:,.0f} | {found.largest_mb:,.0f}"
    print(f"| {name} | {size}x | {command} | {figures} | {ratio} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
