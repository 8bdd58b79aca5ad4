"""Raw text to `vocab` in every format, what cleaning adds to segmenting, and nightly growth.

python -m benchmarks.input formats CORPUS [--only NAME...]
python -m benchmarks.input reading CORPUS [--only NAME...]
python -m benchmarks.input cleaning CORPUS...
python -m benchmarks.input growth CORPUS
"""

import argparse
import csv
import html
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import nnlm
from benchmarks.corpora import read_texts
from benchmarks.harness import Measurement, measure, nnlm_job
from jobs.console import ConsoleWatcher
from jobs.pipeline import Pipeline
from jobs.spark.cluster import Cluster
from nnlm.corpus.serial import SerialReader
from nnlm.settings import Settings
from nnlm.settings.spark import SparkSettings

SMALL_FILES, NIGHTLY_FILES, REPEATS = 20_000, 100, 5
LINES_PER_PAGE = 10
WIKI_BLOCK = '<doc id="{0}" url="https://example.com/?curid={0}">\n{1}\n</doc>\n'
SOGOU_BLOCK = "<doc>\n<url>http://example.com/{0}</url>\n<content>{1}</content>\n</doc>\n"


def write_text(lines: list[str], file: Path, encoding: str = "utf-8") -> None:
    file.write_bytes("".join(lines).encode(encoding))


def write_json_lines(lines: list[str], file: Path) -> None:
    records = ({"id": number, "text": line[:-1]} for number, line in enumerate(lines))
    write_text([json.dumps(record, ensure_ascii=False) + "\n" for record in records], file)


def write_json_array(lines: list[str], file: Path) -> None:
    records = [{"id": number, "text": line[:-1]} for number, line in enumerate(lines)]
    write_text([json.dumps(records, ensure_ascii=False)], file)


def write_rows(lines: list[str], file: Path, delimiter: str) -> None:
    with file.open("w", encoding="utf-8", newline="") as sink:
        rows = [("id", "text"), *enumerate(line[:-1] for line in lines)]
        csv.writer(sink, delimiter=delimiter).writerows(rows)


def write_parquet(lines: list[str], file: Path) -> None:
    pq.write_table(pa.table({"id": range(len(lines)), "text": lines}), file)


def write_compressed(lines: list[str], file: Path, command: str) -> None:
    with file.open("wb") as sink:
        subprocess.run(command.split(), input="".join(lines).encode(), stdout=sink, check=True)


def write_zstd(lines: list[str], file: Path) -> None:
    file.write_bytes(pa.compress("".join(lines).encode(), "zstd", asbytes=True))


def write_dump(lines: list[str], file: Path, block: str) -> None:
    blocks = (block.format(number, html.escape(line.strip())) for number, line in enumerate(lines))
    write_text(list(blocks), file)


def write_pages(lines: list[str], folder: Path) -> None:
    """A few articles on each, between a menu and a script."""
    menu = "".join(
        f'<li class="item"><a href="/{n}"><img src="{n}.png"></a></li>' for n in range(300)
    )
    start = f'<!DOCTYPE html><meta charset="utf-8"><style>p {{ margin: 0 }}</style><ul>{menu}</ul>'
    folder.mkdir()
    for number in range(0, len(lines), LINES_PER_PAGE):
        body = "".join(
            f"<div><p>{html.escape(line)}</p></div>"
            for line in lines[number : number + LINES_PER_PAGE]
        )
        write_text([start, body, "<script>var a = 1;</script>"], folder / f"{number:07}.html")


def write_archive(lines: list[str], file: Path, kind: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_files(lines, Path(folder, "text"), NIGHTLY_FILES)
        shutil.move(shutil.make_archive(f"{folder}/all", kind, f"{folder}/text"), file)


def write_files(lines: list[str], folder: Path, count: int, encoding: str = "utf-8") -> None:
    folder.mkdir()
    for number in range(count):
        share = lines[len(lines) * number // count : len(lines) * (number + 1) // count]
        write_text(share, folder / f"{number:05}.txt", encoding)


WRITERS: dict[str, Callable[[list[str], Path], None]] = {
    "utf8.txt": write_text,
    "gbk.txt": partial(write_text, encoding="gb18030"),
    "utf16.txt": partial(write_text, encoding="utf-16"),
    "lines.jsonl": write_json_lines,
    "array.json": write_json_array,
    "table.csv": partial(write_rows, delimiter=","),
    "table.tsv": partial(write_rows, delimiter="\t"),
    "table.parquet": write_parquet,
    "text.gz": partial(write_compressed, command="gzip -1"),
    "text.zst": write_zstd,
    "text.bz2": partial(write_compressed, command="bzip2"),
    "text.xz": partial(write_compressed, command="xz -0"),
    "wiki-dump": partial(write_dump, block=WIKI_BLOCK),
    "sogou-dump": partial(write_dump, block=SOGOU_BLOCK),
    "pages": write_pages,
    "files.zip": partial(write_archive, kind="zip"),
    "files.tar.gz": partial(write_archive, kind="gztar"),
    "small-files": partial(write_files, count=SMALL_FILES),
    "small-gbk-files": partial(write_files, count=SMALL_FILES, encoding="gb18030"),
}
DECOMPRESSORS = {".bz2": "bzip2", ".xz": "xz"}


def saved_forms(corpus: Path, names: list[str], folder: Path) -> list[Path]:
    """Those that the folder already has are taken as they are."""
    if missing := [name for name in names if not (folder / name).exists()]:
        lines = read_texts(corpus).to_pylist()
        for name in missing:
            WRITERS[name](lines, folder / name)
    return [folder / name for name in names]


def formats(forms: list[Path], rounds: int) -> None:
    """The whole command on each form in turn. All must give the vocabulary of the first."""
    runs: dict[Path, list[Measurement]] = {form: [] for form in forms}
    first = None
    for form in forms * rounds:
        with tempfile.TemporaryDirectory() as output:
            runs[form].append(measure(nnlm_job(form, output, "vocab")))
            vocab = nnlm.load(output).table("vocab").to_table()
        first = first or vocab
        if vocab != first and form.name != "pages":  # Its documents, and so its holdout, differ.
            raise SystemExit(f"{form.name} gives another vocabulary than {forms[0].name}.")
    print("| input | seconds | ratio | largest process, MB | decompression |")
    for form in forms:
        took, plain = (statistics.median_low(runs[each]) for each in (form, forms[0]))
        tool = DECOMPRESSORS.get(form.suffix)
        alone = f"{measure([tool, '--test', form]).wall:.1f}" if tool else ""
        figures = f"{took.wall:.1f} | {took.wall / plain.wall:.2f} | {took.largest_mb:.0f}"
        print(f"| {form.name} | {figures} | {alone} |")


def reading(forms: list[Path]) -> None:
    """From files to records on one core, without tokenizing. The best of several runs."""
    for form in forms:
        seconds = []
        for _ in range(REPEATS):
            start, reader = time.perf_counter(), SerialReader(Settings().by_key())
            files = reader.files(str(form))
            records = sum(len(batch.texts) for file in files for batch in reader.read(file))
            seconds.append(time.perf_counter() - start)
        megabytes = sum(file.size for file in files) / 1e6
        print(f"{form.name}: {records:,} records, {megabytes / min(seconds):.0f} stored MB/s")


def cleaning(corpus: Path) -> None:
    """One core, the best of several alternating runs."""
    texts = read_texts(corpus)
    tokenizers = (nnlm.Tokenizer(normalize=False, sentences=False), nnlm.Tokenizer())
    seconds: tuple[list[float], ...] = ([], [])
    for _ in range(REPEATS):
        for tokenizer, times in zip(tokenizers, seconds, strict=True):
            start = time.perf_counter()
            tokenizer.cut(texts)
            times.append(time.perf_counter() - start)
    bare, default = map(min, seconds)
    print(f"{corpus.name}: {bare:.2f} s bare, {default:.2f} s default, {default / bare - 1:+.0%}")


def growth(corpus: Path, folder: Path) -> None:
    """The tokenize stage on a Spark that is already warm, before and after one more file."""
    lines = read_texts(corpus).to_pylist()
    write_files(lines, folder / "corpus", NIGHTLY_FILES + 1)
    newest = (folder / "corpus" / f"{NIGHTLY_FILES:05}.txt").rename(folder / "newest.txt")
    cluster = Cluster(SparkSettings(), folder / "spark.log")

    def tokenize(output: str) -> float:
        keys = {"input.paths": str(folder / "corpus"), "output": str(folder / output)}
        pipeline = Pipeline(Settings.from_keys(keys | {"outputs": "tokenize"}), ConsoleWatcher())
        return pipeline.run(cluster).run.stages["tokenize"].seconds

    try:
        tokenize("warm-up")
        first = tokenize("out")
        newest.rename(folder / "corpus" / newest.name)
        again = tokenize("out")
    finally:
        cluster.stop()
    print(f"{NIGHTLY_FILES} files: {first:.2f} s; one more: {again:.2f} s, {again / first:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["formats", "reading", "cleaning", "growth"])
    parser.add_argument("corpora", nargs="+", type=Path, help="text, with a document on each line")
    parser.add_argument("--only", nargs="+", choices=list(WRITERS), default=list(WRITERS))
    parser.add_argument("--keep", type=Path, help="a folder that keeps one corpus's saved forms")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median counts")
    arguments = parser.parse_args()
    for corpus in arguments.corpora:
        with tempfile.TemporaryDirectory() as folder:
            if arguments.benchmark in ("formats", "reading"):
                forms = saved_forms(corpus, arguments.only, arguments.keep or Path(folder))
                reading(forms) if arguments.benchmark == "reading" else formats(
                    forms, arguments.rounds
                )
            elif arguments.benchmark == "growth":
                growth(corpus, Path(folder))
            else:
                cleaning(corpus)


if __name__ == "__main__":
    main()
