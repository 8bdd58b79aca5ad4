"""A corpus's terms beside gensim's `Phrases`, and sentence vectors beside TF-IDF of characters."""

import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer
from gensim.models.phrases import Phrases
from gensim.models.word2vec import LineSentence
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer

import nnlm
from benchmarks.corpora import enlarged, read_texts
from benchmarks.harness import measure, nnlm_job
from nnlm.vectors.geometry import normalized
from nnlm.vectors.questions import read_pairs

TOP, LEAST = 5000, 10
app = typer.Typer(help=__doc__)


@app.command()
def terms(corpus: Path, listed: Path) -> None:
    """The share in the top 5,000 of the LISTED terms that jieba splits and CORPUS has ten times."""
    wanted = _findable(corpus, listed)
    print(f"{len(wanted)} terms to find")

    def show(name: str, ranked: Iterable[str], seconds: str) -> None:
        print(f"{name}: {len(wanted & set(list(ranked)[:TOP])) / len(wanted):.3f}, {seconds}")

    with tempfile.TemporaryDirectory() as work:
        whole = measure(nnlm_job(corpus, f"{work}/out", "terms"))
        run = nnlm.load(f"{work}/out")
        took = f"the stage {run.stages['terms'].seconds:.1f} s, the command {whole.wall:.1f} s"
        show("nnlm", (term for term, *_ in run.terms(TOP)), f"{took}, {whole.largest_mb:.0f} MB")
        tokens, started = LineSentence(enlarged(corpus, 1, Path(work))), time.perf_counter()
        scores = Phrases(tokens, LEAST, 0.0, scoring="npmi", delimiter=" ").export_phrases()
        ranked = (phrase.replace(" ", "") for phrase in sorted(scores, key=lambda p: -scores[p]))
        show("gensim", ranked, f"from tokens {time.perf_counter() - started:.1f} s")


def _findable(corpus: Path, listed: Path) -> set[str]:
    text = "\n".join(read_texts(corpus).to_pylist())
    words = [line.split()[0] for line in listed.read_text("utf-8-sig").splitlines() if line.strip()]
    cuts, pairs = nnlm.Tokenizer().cut(words).to_pylist(), set(pairwise(text))
    return {
        word
        for word, tokens in zip(words, cuts, strict=True)
        if len(tokens) > 1 and pairs >= set(pairwise(word))
        if text.count(word) >= LEAST
    }


@app.command()
def learning(train: Path, valid: Path, test: Path, only: str = "ngram_lm,evaluate") -> None:
    """Bits per character without and with `text.learn_words`."""
    with tempfile.TemporaryDirectory() as output:
        for learns in ("false", "true"):
            given = f"input.valid={valid}", f"input.test={test}", f"text.learn_words={learns}"
            measure(nnlm_job(train, output, only, *given))
            for split, models in nnlm.load(output).stages["evaluate"].facts["perplexity"].items():
                bits = (f"{model} {each['bits_per_char']:.4f}" for model, each in models.items())
                print(f"learn_words={learns}, {split}:", *bits)


@app.command()
def sentences(output: Path, files: list[Path]) -> None:
    """Spearman's correlation on files of rated sentence pairs, and the time to make the vectors."""
    run = nnlm.load(output)
    methods: dict[str, Callable[[list[str]], np.ndarray]] = {
        f"{kind} {method}": lambda texts, k=kind, m=method: run.sentence_vectors(texts, k, m)
        for kind, stage in (("nnlm", "train"), ("svd", "svd"))
        for method in ("blend", "mean")
        if stage in run.stages
    }
    tfidf = TfidfVectorizer(analyzer="char", dtype=np.float32)
    methods["TF-IDF of characters"] = lambda texts: tfidf.fit_transform(texts).toarray()
    for file in files:
        pairs, ratings = zip(*read_pairs(str(file))[0], strict=True)
        texts = [text.replace("▁", " ") for pair in pairs for text in pair]
        for name, embed in methods.items():
            embed(texts[:2])
            started = time.perf_counter()
            rows = embed(texts)
            speed, rows = len(texts) / (time.perf_counter() - started), normalized(rows)
            score = spearmanr((rows[::2] * rows[1::2]).sum(axis=1), ratings).statistic
            print(f"{file.stem}, {name}: {score:.3f}, {speed:,.0f} texts/s")


if __name__ == "__main__":
    app()
