"""Mixing and pruning beside lmplz, SRILM, OpenGrm and VariKN.

A FOLDER holds a corpus as `prepare` leaves it. The peers' models stay there, and are made once.
"""

import atexit
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

import nnlm
from benchmarks.corpora import enlarged, read_texts
from benchmarks.harness import NNLM, Measurement, measure, nnlm_job
from jobs.console import ConsoleWatcher
from jobs.pipeline import Pipeline
from jobs.spark.cluster import Cluster
from nnlm.corpus.files import list_files
from nnlm.counts.words import default_min_count
from nnlm.ngram.arpa_reading import ArpaReader
from nnlm.settings import Settings
from nnlm.settings.spark import SparkSettings
from nnlm.store.results import Mixed, Vocab
from nnlm.text.lexicon import dictionary_words

app = typer.Typer(help=__doc__)

AS_PEERS = ("text.tokenizer=whitespace", "vocab.min_count=1", "vocab.max_size=0", "ngram.order=4")
_ALL_KEPT = "-order 4 -text train.txt -gt2min 1 -gt3min 1 -gt4min 1"
_FAR = "farcompilestrings --fst_type=compact --symbols=words.sym --keep_symbols train.txt"
# What the peers prune, by file. Katz's model suits entropy pruning better than Kneser-Ney's.
WHOLE = {
    "lmplz-0.arpa": "lmplz -o 4 -S 4G -T . --text train.txt --arpa {out}",
    "katz.arpa": f"ngram-count {_ALL_KEPT} -lm {{out}}",
    "katz.fst": f"ngramsymbols train.txt > words.sym; {_FAR} | ngramcount --order=4 | "
    "ngrammake --method=katz > {out}",
    "train.marked": "sed 's/.*/<s> & <\\/s>/' train.txt > {out}",
    "valid.marked": "sed 's/.*/<s> & <\\/s>/' valid.txt > {out}",
}


class Peer(NamedTuple):
    programs: str
    needs: str
    command: str


PEERS = {
    "lmplz": Peer(
        "lmplz", "", "lmplz -o 4 -S 4G -T . --prune {value} --text train.txt --arpa {out}"
    ),
    "srilm-kn": Peer(
        "ngram ngram-count lmplz",
        "lmplz-0.arpa katz.arpa",
        "ngram -order 4 -lm lmplz-0.arpa -prune {value} -prune-history-lm katz.arpa "
        "-write-lm {out}",
    ),
    "srilm-katz": Peer(
        "ngram ngram-count",
        "katz.arpa",
        "ngram -order 4 -lm katz.arpa -prune {value} -write-lm {out}",
    ),
    "opengrm": Peer(
        "ngramshrink",
        "katz.fst",
        "ngramshrink --method=relative_entropy --target_number_of_ngrams={value} katz.fst | "
        "ngramprint --ARPA > {out}",
    ),
    "varikn": Peer(
        "counts2kn",
        "train.marked valid.marked",
        "counts2kn -n 4 -3 -C -a -r -o valid.marked -p {value} train.marked {out}",
    ),
}


@app.command()
def prepare(folder: Path, splits: list[Path]) -> None:
    """From the train, valid and test files, or from one, of which two lines in 200 are held out.

    Rare words become an ordinary word, so that every tool has the same vocabulary.
    """
    texts = list(map(read_texts, splits))
    if len(texts) == 1:
        turns = np.arange(len(texts[0])) % 200
        texts = [texts[0].filter(mask) for mask in (turns > 1, turns == 0, turns == 1)]
    cut = [nnlm.Tokenizer().encode(text)[0] for text in texts]
    counts = np.bincount(cut[0].values.indices.to_numpy())
    known = cut[0].values.dictionary.filter(counts >= default_min_count(counts.sum()))
    folder.mkdir(parents=True, exist_ok=True)
    for name, tokens in zip(("train", "valid", "test"), cut, strict=True):
        words = tokens.values.dictionary
        words = pc.if_else(pc.is_in(words, known), words, pa.scalar("UNKWORD", words.type))
        lists = pa.LargeListArray.from_arrays(
            tokens.sentence_offsets, words.take(tokens.values.indices)
        )
        lines = pc.binary_join(lists, pa.scalar(" ", words.type)).to_pylist()
        (folder / f"{name}.txt").write_text("\n".join([*lines, ""]), "utf-8")


@app.command()
def quality(folder: Path, models: list[str]) -> None:
    """Each model is PEER=VALUE, such as `lmplz=0,0,1` or `varikn=0.1`.

    Ours is held to the bytes of an lmplz model, and to the n-grams of any other.
    """
    whole = _peer_model(folder, "lmplz", "0")
    cluster = Cluster(SparkSettings(), folder / "spark.log")
    atexit.register(cluster.stop)
    print("| peer | share | n-grams | MB | its perplexity | our n-grams | MB | ours | lower by |")
    print("| --- " * 9 + "|")
    for name, value in (model.split("=") for model in models):
        if whole and (theirs := _peer_model(folder, name, value)):
            size = _bytes if name == "lmplz" else _ngrams
            ours = _pruned(cluster, folder, _bytes(theirs))
            while not 0.99 < (ratio := size(ours) / size(theirs)) <= 1:
                ours = _pruned(cluster, folder, _bytes(ours) * 0.997 / ratio)
            scores = [_perplexity(file, folder) for file in (theirs, ours)]
            cells = [
                f"{_ngrams(file):,} | {_bytes(file) / 1e6:.1f} | {score:.1f}"
                for file, score in zip((theirs, ours), scores, strict=True)
            ]
            share, gain = size(theirs) / size(whole), 1 - scores[1] / scores[0]
            print(
                f"| {name} {value} | {share:.3f} | {' | '.join(cells)} | {gain:.1%} |", flush=True
            )


@app.command()
def speed(domain: Path, general: Path, threshold: str, max_mb: float = 50) -> None:
    """Two prepared corpora's ARPA files to one. SRILM is handed our weight, and its THRESHOLD."""
    files = [_peer_model(folder, "lmplz", "0") for folder in (domain, general)]
    if not (all(files) and _has("ngram")):
        return
    with tempfile.TemporaryDirectory(dir=domain) as out:
        settings = [f"arpa.mix={list(map(str, files))}", f"arpa.max_mb={max_mb}", AS_PEERS[0]]
        settings += [f"input.valid={domain / 'valid.txt'}"]
        ours = measure([NNLM, "job", "-o", f"{out}/ours", *(f"--set={each}" for each in settings)])
        _print_time("nnlm job", ours, Path(out, "ours/latest/arpa/model.arpa"), domain)
        weight = nnlm.load(f"{out}/ours").stages.need(Mixed).result.weights[0]
        mixing = ["-lm", files[0], "-mix-lm", files[1], "-lambda", weight, "-prune", threshold]
        theirs = measure(["ngram", "-order", 4, *mixing, "-write-lm", f"{out}/srilm.arpa"])
        _print_time("SRILM's ngram", theirs, Path(out, "srilm.arpa"), domain)


@app.command()
def growth(corpus: Path, work: Path, copies: list[int] = [1, 10]) -> None:  # noqa: B006
    """Pruning a model to 50 MB, from varied copies of a corpus."""
    for size in copies:
        with tempfile.TemporaryDirectory(dir=work) as out:
            measure(nnlm_job(enlarged(corpus, size, work), f"{out}/whole", "ngram_lm", *AS_PEERS))
            settings = f"--set=arpa.mix={out}/whole", "--set=arpa.max_mb=50"
            found = measure([NNLM, "job", "-o", f"{out}/small", *settings])
            rows = sum(nnlm.load(f"{out}/small").stages.need(Mixed).result.rows)
            print(f"| {size}x | {rows:,} | {_figures(found)} |", flush=True)


@app.command()
def lexicon(corpus: Path, words: int = 60_000) -> None:
    """The unknown words of spoken text, under jieba's commonest words and every character."""
    common = dictionary_words().sort_by([("count", "descending")])["token"][:words].to_pylist()
    chars = {char for text in read_texts(corpus).to_pylist() for char in set(text)}
    listed = ["<UNK>", *common, *sorted(char for char in chars if char.isalpha())]
    with tempfile.TemporaryDirectory() as out:
        Path(out, "lexicon.txt").write_text("".join(f"{word} spn\n" for word in listed), "utf-8")
        settings = f"text.lexicon={out}/lexicon.txt", "text.speech=true"
        found = measure(nnlm_job(corpus, f"{out}/out", "vocab", *settings))
        vocab = nnlm.load(f"{out}/out").stages.need(Vocab).result
    print(f"{vocab.unknown:,} of {vocab.tokens:,} tokens are unknown; {found.wall:.1f} s")


def _has(programs: str) -> bool:
    if missing := [program for program in programs.split() if not shutil.which(program)]:
        print(f"Skipped: {', '.join(missing)} is not on the PATH.", file=sys.stderr)
    return not missing


def _peer_model(folder: Path, name: str, value: str) -> Path | None:
    peer = PEERS[name]
    if not _has(peer.programs):
        return None
    command = peer.command.replace("{value}", value.replace(",", " "))
    steps = {need: WHOLE[need] for need in peer.needs.split()} | {f"{name}-{value}.arpa": command}
    for file, step in steps.items():
        if not (folder / file).exists():
            draft = step.format(out=f"{file}.draft")
            measure(f"cd {shlex.quote(str(folder))}; {draft}; mv {file}.draft {file}")
    return folder / file


def _pruned(cluster: Cluster, folder: Path, size: float) -> Path:
    settings = [*AS_PEERS, "input.holdout=0", f"arpa.max_mb={int(size) / 1e6}", "keep_runs=1"]
    settings += [f"input.paths={folder / 'train.txt'}", f"output={folder / 'ours'}", "outputs=arpa"]
    settings += [f"input.valid={folder / 'valid.txt'}"]
    Pipeline(Settings.load(None, settings), ConsoleWatcher()).run(cluster)
    return folder / "ours/latest/arpa/model.arpa"


def _bytes(file: Path) -> int:
    return file.stat().st_size


def _ngrams(file: Path) -> int:
    return sum(ArpaReader(list_files([str(file)]).files[0]).counts)


def _perplexity(file: Path, folder: Path) -> float:
    return nnlm.load(file).score((folder / "test.txt").read_text("utf-8"))["perplexity"]


def _figures(found: Measurement) -> str:
    return f"{found.wall:.1f} | {found.cpu:.1f} | {found.peak_mb:,.0f} | {found.largest_mb:,.0f}"


def _print_time(command: str, found: Measurement, file: Path, folder: Path) -> None:
    result = f"{_bytes(file) / 1e6:.1f} | {_perplexity(file, folder):.1f}"
    print(f"| {command} | {_figures(found)} | {result} |", flush=True)


if __name__ == "__main__":
    app()
