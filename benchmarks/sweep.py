"""Every stage and every query, at each size, in both languages and with each tokenizer.

python -m benchmarks.sweep CHINESE ENGLISH WORK [--size 10MB]... [--case en-char]...

Each finished trial is kept in WORK and is not run again.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from unittest.mock import patch

import typer

import nnlm
from benchmarks.corpora import read_texts, sized
from benchmarks.harness import NNLM, measure, nnlm_job
from benchmarks.queries import time_queries
from nnlm.store.results import NeuralModel, Tokenized

SIZES = {"100KB": 10**5, "10MB": 10**7, "1GB": 10**9}
TRAINING_SECONDS = {"1GB": 20}
CASES = [f"{a}-{b}" for a, b in product(("zh", "en"), ("jieba", "char", "whitespace"))]
INTERFACES = ("nnlm job", "nnlm run", "spark-submit")
UNSEEN_BYTES = 100_000

Figures = dict[str, float]


def main(
    chinese: Path,
    english: Path,
    work: Path,
    size: list[str] = [*SIZES],  # noqa: B006
    case: list[str] = CASES,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    trials: dict[str, list[Figures]] = {name: [] for name in size}
    for name, label in product(size, case):
        kept = work / f"sweep-{name}-{label}.json"
        if not kept.exists():
            corpus = chinese if label.startswith("zh") else english
            kept.write_text(json.dumps(_trial(corpus, name, label, work), indent=1))
        trials[name].append(json.loads(kept.read_text()))
    _print_table(trials)


def _trial(corpus: Path, size: str, case: str, work: Path) -> Figures:
    tokenizer = case.partition("-")[2]
    text = sized(corpus, SIZES[size], work, spaced=tokenizer == "whitespace")
    settings = [f"--set=text.tokenizer={tokenizer}"]
    if size in TRAINING_SECONDS:
        settings.append(f"--set=train.max_minutes={TRAINING_SECONDS[size] / 60}")
    # The interfaces differ by a fixed cost, so on long runs they take turns.
    language, turn = divmod(CASES.index(case), len(INTERFACES))
    interfaces = INTERFACES if size == "100KB" else (INTERFACES[turn - language],)
    figures: Figures = {}
    cache = work.resolve() / "cache"
    shutil.rmtree(cache / "nnlm" / "ngram-index", ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(dir=work) as folder,
        patch.dict(os.environ, XDG_CACHE_HOME=str(cache)),
    ):
        unseen = _unseen(corpus, tokenizer, Path(folder))
        # The first run on a machine compiles the dictionary and archives Spark's classes.
        measure(nnlm_job(unseen, Path(folder, "first"), "vocab"))
        for interface in interfaces:
            output = Path(folder, interface.replace(" ", "-"))
            command = [*_launcher(interface), text, "-o", output, *settings]
            first = measure(command)
            figures |= {interface: first.wall, f"{interface}, unchanged": measure(command).wall}
        run = nnlm.load(output)
        figures["largest process, MB"] = first.largest_mb
        figures["million tokens"] = run.stages.need(Tokenized).result.tokens / 1e6
        figures["training, thousand tokens/s"] = (
            run.stages.need(NeuralModel).result.tokens_per_second / 1e3
        )
        figures |= {name: record.seconds for name, record in run.published.stages.items()}
        return figures | dict(time_queries(output, unseen))


def _launcher(interface: str) -> list[object]:
    if interface != "spark-submit":
        return [NNLM, interface.split()[1]]
    script = subprocess.check_output([NNLM, "submit-path"], text=True).strip()
    variables = ["SPARK_LOCAL_IP=127.0.0.1", f"PYSPARK_PYTHON={sys.executable}"]
    return ["env", *variables, Path(NNLM).with_name("spark-submit"), script]


def _unseen(corpus: Path, tokenizer: str, folder: Path) -> Path:
    """The corpus's last lines, which only the largest size has seen."""
    tail = "".join(read_texts(corpus)[-5000:].to_pylist()).encode()[-UNSEEN_BYTES:]
    lines = tail.partition(b"\n")[2].decode().splitlines()
    if tokenizer == "whitespace":
        lines = list(map(" ".join, nnlm.Tokenizer().cut(lines).to_pylist()))
    (file := folder / "unseen.txt").write_text("\n".join(lines), "utf-8")
    return file


def _print_table(trials: dict[str, list[Figures]]) -> None:
    """The least and the most over the cases: seconds, but for a call from Python milliseconds."""
    print("| |", " | ".join(trials), "|")
    print("| --- " * (1 + len(trials)) + "|")
    for name in dict.fromkeys(name for each in trials.values() for one in each for name in one):
        scale = 1000 if name.startswith("run.") else 1
        columns = ([one[name] * scale for one in each if name in one] for each in trials.values())
        print(f"| {name} |", " | ".join(map(_range, columns)), "|")


def _range(values: list[float]) -> str:
    ends = (min(values), max(values)) if values else ()
    return " to ".join(dict.fromkeys(f"{end:,.0f}" if end >= 10 else f"{end:.2g}" for end in ends))


if __name__ == "__main__":
    typer.run(main)
