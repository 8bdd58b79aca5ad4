"""The peers that are libraries, each as a command: `python -m benchmarks.peers NAME IN OUT`."""

import os
import sys
from itertools import islice
from multiprocessing import Pool
from pathlib import Path

import typer

app = typer.Typer()
LINES_PER_TASK = 20_000


@app.command()
def rjieba(source: Path, target: Path) -> None:
    """Cut each line, on every core."""
    with source.open() as lines, target.open("w") as sink, Pool() as pool:
        batches = iter(lambda: "".join(islice(lines, LINES_PER_TASK)), "")
        sink.writelines(pool.imap(_cut, batches))


def _cut(text: str) -> str:
    import rjieba

    return " ".join(rjieba.cut(text))


@app.command()
def spark_ngram(source: Path, target: Path, order: int = 5) -> None:
    """Count n-grams with Spark's own `NGram` and `groupBy`."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.ml.feature import NGram
    from pyspark.sql import SparkSession, functions

    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "8g")
    spark = builder.config("spark.ui.enabled", "false").getOrCreate()
    marked = functions.concat(functions.lit("<s> "), "value", functions.lit(" </s>"))
    sentences = spark.read.text(str(source)).select(functions.split(marked, " ").alias("words"))
    for n in range(1, order + 1):
        ngrams = NGram(n=n, inputCol="words", outputCol="ngrams").transform(sentences)
        counts = ngrams.select(functions.explode("ngrams").alias("ngram")).groupBy("ngram").count()
        counts.write.parquet(str(target / f"order={n}"))


if __name__ == "__main__":
    app()
