"""How well and how fast a run's scores tell good text from bad, beside KenLM."""

import codecs
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import kenlm
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

import nnlm
from benchmarks.corpora import read_batches
from benchmarks.harness import NNLM, measure

app = typer.Typer(help=__doc__)
SENTENCES = 1500
Score = Callable[[list[str]], np.ndarray]


@app.command()
def everything(corpus: Path, unseen: Path, work: Path, pairs: list[Path]) -> None:
    """On the default run of CORPUS, which it builds in WORK. UNSEEN is text of another kind."""
    text, output, held_out = work / "corpus.txt", work / "default-run", work / "test.txt"
    text.write_text(
        "".join(line.as_py() for each in read_batches(corpus) for line in each), "utf-8"
    )
    measure([NNLM, "job", text, "-o", output])
    held_out.write_text("\n".join(_lines_of(nnlm.load(output), text, "test")), "utf-8")
    swapped = [work / "swaps-held-out.tsv", work / "swaps-unseen.tsv"]
    for file, source in zip(swapped, (held_out, unseen), strict=True):
        file.write_text("".join(_swaps(text, source)), "utf-8")
    typos(output, text, work, [*swapped, *pairs])
    junk(output, held_out)
    speed(output, unseen)
    beside(output, held_out)


def _lines_of(run: nnlm.Run, corpus: Path, split: str) -> list[str]:
    lines = corpus.read_text("utf-8").split("\n")
    numbers = run.table("documents").to_table(filter=pc.field("split") == split)["line"]
    return [lines[number - 1] for number in numbers.to_pylist()]


def _swaps(corpus: Path, source: Path) -> Iterator[str]:
    """Sentences of `source`, each with a copy in which one character became a homophone.

    The homophone is drawn by its frequency in the corpus, as an input method would offer it.
    """
    from pypinyin import lazy_pinyin

    draw, counts = random.Random(1), Counter(corpus.read_text("utf-8")[::7])
    sound = {char: lazy_pinyin(char)[0] for char in counts if "一" <= char <= "鿕"}
    alike = defaultdict(list)
    for char in sound:
        alike[sound[char]].append(char)
    for sentence in _sentences(source, draw):
        if places := [at for at, char in enumerate(sentence) if len(alike[sound.get(char)]) > 1]:
            at = draw.choice(places)
            choices = [char for char in alike[sound[sentence[at]]] if char != sentence[at]]
            (wrong,) = draw.choices(choices, [counts[char] for char in choices])
            yield f"{sentence}\t{sentence[:at]}{wrong}{sentence[at + 1 :]}\n"


def _sentences(file: Path, draw: random.Random) -> list[str]:
    found = re.findall(r"[^。！？\t\n]+[。！？]?", file.read_text("utf-8"))
    sentences = [each for each in dict.fromkeys(map(str.strip, found)) if 8 <= len(each) <= 60]
    return draw.sample(sentences, min(SENTENCES, len(sentences)))


@app.command()
def typos(output: Path, corpus: Path, work: Path, files: list[Path]) -> None:
    """The share of pairs that each model gets wrong. OUTPUT is the default run on CORPUS."""
    run, characters = nnlm.load(output), nnlm.Tokenizer(tokenizer="char")
    scorers = {
        "KenLM, character 5-gram": _peer(_lmplz(run, corpus, characters, 5, work), characters),
        "KenLM, word 3-gram": _peer(_lmplz(run, corpus, run.tokenizer, 3, work), run.tokenizer),
        "our ARPA file in KenLM": _peer(_exported(run), run.tokenizer),
    }
    for model in ("ngram", "nnlm", "mix"):
        scorers[model] = lambda texts, model=model: run.score_each(texts, model)[0].to_numpy()
    print("| model |", *(f"{file.stem} |" for file in files), "mean |")
    sets = [re.split("[\t\n]", file.read_text("utf-8").strip()) for file in files]
    for name, score in scorers.items():
        errors = [np.mean(scores[::2] <= scores[1::2] + 1e-4) for scores in map(score, sets)]
        print(f"| {name} |", *(f"{e:.2%} |" for e in [*errors, np.mean(errors)]), flush=True)


def _lmplz(
    run: nnlm.Run, corpus: Path, tokenizer: nnlm.Tokenizer, order: int, work: Path
) -> "kenlm.Model":
    """From the run's training text, with every token kept."""
    model = work / f"{tokenizer.rules.tokenizer}-{order}.binary"
    if not model.exists():
        with tempfile.NamedTemporaryFile("w", dir=work) as text:
            for _, sentences in _cut(tokenizer, _lines_of(run, corpus, "train")):
                text.writelines(f"{sentence}\n" for sentence in sentences)
            text.flush()
            estimate = f"lmplz -o {order} -S 5G -T {work} --discount_fallback < {text.name}"
            measure(f"{estimate} | build_binary /dev/stdin {model}")
    return _kenlm(model)


def _cut(tokenizer: nnlm.Tokenizer, texts: list[str]) -> Iterator[tuple[np.ndarray, list[str]]]:
    """For some texts at a time, where each starts among their sentences, and those."""
    for tokens in tokenizer.cut_batches(texts):
        lists = pa.LargeListArray.from_arrays(tokens.sentence_offsets, tokens.values.cast("string"))
        yield tokens.record_offsets[:-1], pc.binary_join(lists, " ").to_pylist()


def _kenlm(file: Path) -> "kenlm.Model":
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    return kenlm.Model(str(file), config)


def _exported(run: nnlm.Run) -> "kenlm.Model":
    with tempfile.TemporaryDirectory() as folder:
        run.export(file := Path(folder, "model.arpa"))
        return _kenlm(file)


def _peer(model: "kenlm.Model", tokenizer: nnlm.Tokenizer) -> Score:
    return lambda texts: np.concatenate(
        [np.add.reduceat([*map(model.score, each)], at) for at, each in _cut(tokenizer, texts)]
    )


@app.command()
def junk(output: Path, text: Path) -> None:
    """The AUC with which bits per character tell TEXT's sentences from junk of the same lengths."""
    from sklearn.metrics import roc_auc_score

    draw, run = random.Random(0), nnlm.load(output)
    real = _sentences(text, draw)[:500]
    kinds = {
        "mojibake, GBK": lambda s: codecs.decode(s.encode(), "gbk", "replace"),
        "mojibake, Latin-1": lambda s: codecs.decode(s.encode(), "latin-1"),
        "random Han": lambda s: "".join(chr(draw.randint(0x4E00, 0x9FA5)) for _ in s),
        "keyboard mash": lambda s: "".join(draw.choices("asdfghjklqwertyuiop  ", k=len(s))) + "j",
        "shuffled": lambda s: "".join(draw.sample(s, len(s))),
    }
    texts = {"real": real} | {kind: list(map(spoil, real)) for kind, spoil in kinds.items()}
    for model in ("ngram", "mix"):
        bits = {k: run.score_each(v, model)["bits_per_char"].to_pylist() for k, v in texts.items()}
        for kind in kinds:
            auc = roc_auc_score(np.repeat([0, 1], len(real)), bits["real"] + bits[kind])
            medians = (f"{statistics.median(bits[each]):.1f}" for each in ("real", kind))
            print(f"| {model} | {kind} | {auc:.4f} | {' against '.join(medians)} |", flush=True)


@app.command()
def speed(output: Path, text: Path) -> None:
    """The n-gram model from raw text, beside rjieba and KenLM with the same ARPA file."""
    import rjieba

    run = nnlm.load(output)
    peer = _exported(run)
    lines = text.read_text("utf-8").splitlines()
    short = [each for each in re.findall(r"[^。\n]+。", "\n".join(lines)) if 10 <= len(each) <= 20]

    def chain(texts: Sequence[str]) -> object:
        return [peer.score(" ".join(rjieba.cut(each))) for each in texts]

    batch = {
        "rjieba, kenlm": lambda: chain(lines),
        "score_each": lambda: run.score_each(lines, "ngram"),
        "score": lambda: run.score(lines, "ngram"),
    }
    _race(batch, 1e3, f"ms for {len(lines):,} lines")
    alone = {
        "rjieba, kenlm": lambda: chain(short),
        "score_each": lambda: [run.score_each([each], "ngram").num_rows for each in short],
        "score": lambda: [run.score(each, "ngram")["log10_prob"] for each in short],
    }
    _race(alone, 1e6 / len(short), f"µs for each of {len(short):,} short sentences")


def _race(calls: dict[str, Callable[[], object]], scale: float, unit: str) -> None:
    """The median of seven turns each, after one that loads what is needed."""
    turns = [[_seconds(call) for call in calls.values()] for _ in range(8)]
    medians = np.median(turns[1:], axis=0)
    for name, seconds in zip(calls, medians, strict=True):
        print(f"| {name} | {seconds * scale:.1f} {unit} | {seconds / medians[0]:.2f} |", flush=True)


@app.command()
def beside(output: Path, text: Path) -> None:
    """How much slower queries are while as many other processes are busy as half the cores."""
    run, sentences = nnlm.load(output), _sentences(text, random.Random(0))
    calls = {
        "50 sentences, each in a call": lambda: [run.score(each) for each in sentences[:50]],
        "500 sentences in one": lambda: run.score_each(sentences[:500]),
        "50 predictions": lambda: [run.predict(each[:6]) for each in sentences[:50]],
        "200 lists of neighbours": lambda: [run.similar("北京") for _ in range(200)],
    }
    quiet = [min(_seconds(call), _seconds(call)) for call in calls.values()]
    spin = [sys.executable, "-c", "while True: pass"]
    busy = [subprocess.Popen(spin) for _ in range(max((os.cpu_count() or 1) // 2, 1))]
    try:
        for (name, call), alone in zip(calls.items(), quiet, strict=True):
            print(f"| {name} | {alone:.2f} s | {_seconds(call) / alone:.1f}x |", flush=True)
    finally:
        for process in busy:
            process.kill()


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


if __name__ == "__main__":
    app()
