"""Word vectors beside gensim's skip-gram and fastText, on the same tokens and vocabulary.

    python -m benchmarks.vectors TOKENS WORK --similarity FILE... --analogy FILE...

TOKENS has a sentence on each line, with spaces between its words. Each finished trial is kept in
WORK and is not run again. gensim scores all the vectors, ours too.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from gensim.models import FastText, KeyedVectors, Word2Vec

import nnlm
from benchmarks.harness import measure, nnlm_job

DIM, MIN_COUNT, CORES = 128, 5, 2
TUNED = {"window": 10, "sample": 1e-5, "alpha": 0.05}


def skip_gram(
    tokens: Path, seed: int, vectors: Path, kind: type = Word2Vec, **options: float
) -> float:
    """Seconds that gensim takes from the file to vectors in memory, on its fastest input path."""
    started = time.perf_counter()
    shared = {"sg": 1, "vector_size": DIM, "min_count": MIN_COUNT, "workers": CORES}
    model = kind(corpus_file=str(tokens), seed=seed, **shared, **options)
    seconds = time.perf_counter() - started
    model.wv.save_word2vec_format(str(vectors), binary=True)
    return seconds


def ours(tokens: Path, seed: int, vectors: Path, *, kind: str) -> float:
    """Seconds of the whole command for `svd`, and of the training stage for `nnlm`."""
    stage, width = {"svd": ("svd", "svd.dim"), "nnlm": ("train", "model.embedding_dim")}[kind]
    same_words = ("text.tokenizer=whitespace", "input.holdout=0", f"vocab.min_count={MIN_COUNT}")
    settings = (
        *same_words,
        f"spark.master=local[{CORES}]",
        f"{width}={DIM}",
        f"{stage}.seed={seed}",
    )
    with tempfile.TemporaryDirectory() as output:
        seconds = measure(nnlm_job(tokens, output, stage, *settings)).wall
        shutil.copy(Path(output, "latest", "export", f"{kind}.bin"), vectors)
        return seconds if kind == "svd" else nnlm.load(output).stages[stage].seconds


METHODS = {
    "skip-gram": skip_gram,
    "skip-gram-tuned": partial(skip_gram, **TUNED),
    "fasttext-tuned": partial(skip_gram, kind=FastText, min_n=1, max_n=2, bucket=500_000, **TUNED),
    "svd": partial(ours, kind="svd"),
    "nnlm": partial(ours, kind="nnlm"),
}


def trial(method: str, seed: int, arguments: argparse.Namespace) -> dict[str, float]:
    vectors, timing = (arguments.work / f"{method}-{seed}.{end}" for end in ("bin", "json"))
    if not timing.exists():
        timing.write_text(json.dumps(METHODS[method](arguments.tokens, seed, vectors)))
    loaded = KeyedVectors.load_word2vec_format(vectors, binary=True)
    spearman = {file.stem: loaded.evaluate_word_pairs(file)[1][0] for file in arguments.similarity}
    return {
        "seconds": json.loads(timing.read_text()),
        **spearman,
        "similarity": statistics.fmean(spearman.values()),
        **{file.stem: loaded.evaluate_word_analogies(file)[0] for file in arguments.analogy},
    }


def spread(name: str, values: list[float]) -> str:
    digits = 0 if name == "seconds" else 3
    mean, low, high = (f"{f(values):.{digits}f}" for f in (statistics.fmean, min, max))
    return f"{name} {mean}" + (f" ({low} to {high})" if len(values) > 1 else "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tokens", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--similarity", type=Path, nargs="+", required=True)
    parser.add_argument("--analogy", type=Path, nargs="+", required=True)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for method in arguments.methods:
        trials = [trial(method, seed, arguments) for seed in arguments.seeds]
        figures = (spread(name, [each[name] for each in trials]) for name in trials[0])
        print(method, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
