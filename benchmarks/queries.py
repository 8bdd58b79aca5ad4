"""The time of every query on one run, as a command and from Python.

python -m benchmarks.queries OUT TEXT

Bulk queries read TEXT, a file that the run has not seen.
"""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import typer

import nnlm
from benchmarks.harness import NNLM, measure
from nnlm.ids.special import FIRST_WORD

CALLS, CALL_SECONDS = 30, 0.5
PAIRS, ANALOGIES = 300, 1000


class Questions(NamedTuple):
    words: list[str]
    lines: list[str]
    text: Path
    pairs: Path
    analogies: Path


def time_queries(output: Path, text: Path) -> Iterator[tuple[str, float]]:
    """Each query's name and seconds."""
    with tempfile.TemporaryDirectory() as folder:
        questions = _questions(nnlm.load(output), text, Path(folder))
        for name, (command, *arguments) in _commands(questions).items():
            yield f"nnlm {name}", measure([NNLM, command, output, *arguments], stdin=text).wall
        for name, call in _calls(nnlm.load(output), questions).items():
            yield f"run.{name}", _median_seconds(call)


def _questions(run: nnlm.Run, text: Path, folder: Path) -> Questions:
    draw = random.Random(0)
    tokens = run.vocabulary.tokens[FIRST_WORD:5000].to_pylist()
    words = [word for word in tokens if word.isalpha() and run.vector(word).any()]
    pairs, analogies = folder / "pairs.txt", folder / "analogies.txt"
    rows = [[*draw.sample(words, 2), str(draw.random())] for _ in range(PAIRS)]
    pairs.write_text("\n".join(map("\t".join, rows)), "utf-8")
    rows = [draw.sample(words[:200], 4) for _ in range(ANALOGIES)]
    analogies.write_text("\n".join(map("\t".join, rows)), "utf-8")
    lines = text.read_text("utf-8").splitlines()
    return Questions(draw.choices(words, k=CALLS + 4), lines, text, pairs, analogies)


def _commands(questions: Questions) -> dict[str, list[object]]:
    (a, b, c, *_), text = questions.words, questions.text
    return {
        "predict --model ngram, first on this machine": ["predict", a, "--model=ngram"],
        "predict --model ngram": ["predict", b, "--model=ngram"],
        "predict": ["predict", a],
        "score --model ngram": ["score", text, "--model=ngram"],
        "score": ["score", text],
        "tokenize": ["tokenize"],
        "count": ["count", a, b],
        "cooccur": ["cooccur", a],
        "similar": ["similar", a],
        "similarity": ["similarity", a, b],
        "analogy": ["analogy", a, b, c],
        "vector": ["vector", a],
        "embed": ["embed"],
        "bag": ["bag", a],
        "ids --rank": ["ids", a, "--rank=frequency"],
        "evaluate": ["evaluate", "--similarity", questions.pairs, "--analogy", questions.analogies],
        "runs": ["runs"],
    }


def _calls(run: nnlm.Run, questions: Questions) -> dict[str, Callable[[int], object]]:
    """Each takes the number of the call, so that it asks something new each time."""
    words, lines = questions.words, questions.lines
    phrases = [" ".join(words[start : start + 4]) for start in range(CALLS + 1)]
    return {
        "tokenize": lambda n: run.tokenize(phrases[n]),
        "predict, ngram": lambda n: run.predict(phrases[n], "ngram"),
        "predict": lambda n: run.predict(phrases[n]),
        "score, a line, ngram": lambda n: run.score(phrases[n], "ngram"),
        "score, a line": lambda n: run.score(phrases[n]),
        "score, the text, ngram": lambda _: run.score(lines, "ngram"),
        "count": lambda n: run.count(words[n : n + 2]),
        "cooccurrences": lambda n: run.cooccurrences(words[n]),
        "similar": lambda n: run.similar(words[n]),
        "similarity": lambda n: run.similarity(*words[n : n + 2]),
        "analogy": lambda n: run.analogy(*words[n : n + 3]),
        "vector": lambda n: run.vector(words[n]),
        "sentence_vector": lambda n: run.sentence_vector(phrases[n]),
        "sentence_vectors, the text": lambda _: run.sentence_vectors(lines),
        "bag_of_words, the text": lambda _: run.bag_of_words(lines),
        "rank_ids": lambda n: run.rank_ids(phrases[n]),
        "table, vocab": lambda _: run.table("vocab").to_table(),
        "matrix, termdoc": lambda _: run.matrix("termdoc"),
    }


def _median_seconds(call: Callable[[int], object]) -> float:
    """Of the calls after the first, which loads what is needed."""
    call(0)
    seconds: list[float] = []
    while len(seconds) < CALLS and sum(seconds) < CALL_SECONDS:
        start = time.perf_counter()
        call(len(seconds) + 1)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main(output: Path, text: Path) -> None:
    print(json.dumps(dict(time_queries(output, text)), indent=1))


if __name__ == "__main__":
    typer.run(main)
