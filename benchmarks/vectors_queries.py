"""How long vector queries take, beside gensim's on the same vectors.

python -m benchmarks.vectors_queries OUT
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable

from gensim.models import KeyedVectors

import nnlm
from benchmarks.harness import NNLM
from nnlm.ids.special import FIRST_WORD


def median_seconds(calls: list[Callable[[str], object]], words: list[str]) -> list[float]:
    """The calls take turns, so that a slow moment of the machine hits them all."""
    seconds: list[list[float]] = [[] for _ in calls]
    for word in words:
        for call, taken in zip(calls, seconds, strict=True):
            started = time.perf_counter()
            call(word)
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) for taken in seconds]


def command(*arguments: str) -> None:
    subprocess.run([NNLM, *arguments], check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    output = parser.parse_args().output
    run = nnlm.load(output)
    tokens = run.vocabulary.tokens[FIRST_WORD:].to_pylist()
    theirs = KeyedVectors(run.vectors().shape[1])
    theirs.add_vectors(tokens, run.vectors()[FIRST_WORD:])
    words, (a, b) = tokens[100:400], tokens[50:52]
    print("vectors:", run.vectors().shape)

    commands = [lambda _: command("--help"), lambda word: command("similar", output, "--", word)]
    print(
        "nnlm --help {:.2f} s, nnlm similar {:.2f} s".format(*median_seconds(commands, words[:9]))
    )
    queries = {
        "neighbours": [run.similar, theirs.most_similar],
        "analogy": [lambda c: run.analogy(a, b, c), lambda c: theirs.most_similar([b, c], [a])],
    }
    for name, calls in queries.items():
        ours, gensim = (1000 * seconds for seconds in median_seconds(calls, words))
        print(f"{name}: {ours:.2f} ms, gensim {gensim:.2f} ms")


if __name__ == "__main__":
    main()
