"""Our cut beside jieba's and rjieba's, on one core: `python -m benchmarks.segmenter CORPUS`."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import jieba
import pyarrow as pa
import regex
import rjieba
import typer

import nnlm
from benchmarks.corpora import read_texts

NO_TOKEN = regex.compile(r"[\p{Z}\p{Cc}\p{Cf}]+")
JIEBA_SAMPLE_BYTES = 5_000_000
REPEATS = 3


def main(corpus: Path, check: bool = False) -> None:
    """With --check, jieba cuts the whole corpus, and every line is compared with ours."""
    jieba.setLogLevel(logging.ERROR)
    texts = read_texts(corpus).combine_chunks()
    exact = nnlm.Tokenizer(normalize=False, sentences=False)
    if check:
        print(f"{_differing_lines(exact, texts)} of {len(texts):,} lines differ from jieba's")
        return
    lines, default = texts.to_pylist(), nnlm.Tokenizer()
    sample = lines[:: max(texts.nbytes // JIEBA_SAMPLE_BYTES, 1)]
    rates = {
        "nnlm, normalize=false, sentences=false": _rate(exact.cut, texts),
        "nnlm, defaults": _rate(default.cut, texts),
        "nnlm, defaults, from a list of str": _rate(default.cut, lines),
        "rjieba": _rate(lambda batch: sum(len(rjieba.cut(line)) for line in batch), lines),
        "jieba": _rate(lambda batch: sum(len(jieba.lcut(line)) for line in batch), sample),
    }
    print("| segmenter | MB/s | times rjieba | times jieba |\n| --- | --- | --- | --- |")
    for name, rate in rates.items():
        print(
            f"| {name} | {rate:.1f} | {rate / rates['rjieba']:.2f} | {rate / rates['jieba']:.0f} |"
        )

    han = regex.sub(r"\P{Han}", "", "".join(lines[:20_000]))
    for name, text in {"Han text": han, "one character repeated": "哈" * 4_000_000}.items():
        speeds = (_rate(exact.cut, [text[:length]]) for length in (250_000, 1_000_000, 4_000_000))
        print(f"One line of {name}, 0.25, 1 and 4 million characters, MB/s:", *map(round, speeds))


def _rate(cut: Callable[..., object], texts: pa.Array | list[str]) -> float:
    """The best of a few runs, after one that loads and compiles."""
    cut(texts[:100])
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        cut(texts)
        seconds.append(time.perf_counter() - start)
    return pa.array(texts).nbytes / 1e6 / min(seconds)


def _differing_lines(exact: nnlm.Tokenizer, texts: pa.Array) -> int:
    return sum(
        ours.as_py()
        != [token for token in jieba.lcut(line.as_py()) if not NO_TOKEN.fullmatch(token)]
        for ours, line in zip(exact.cut(texts), texts, strict=True)
    )


if __name__ == "__main__":
    typer.run(main)
