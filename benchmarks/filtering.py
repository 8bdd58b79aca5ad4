"""What `nnlm filter` keeps, and how fast, beside datatrove with SentencePiece and KenLM."""

import json
import shutil
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from benchmarks.corpora import read_texts
from benchmarks.harness import NNLM, Measurement, measure, nnlm_job
from benchmarks.jaccard import best_earlier, f1_score
from benchmarks.junk import with_junk

app = typer.Typer(help=__doc__)
Peer = Annotated[str, typer.Option(help="A Python that has datatrove. Empty to time nnlm alone.")]
PEER_SCRIPT = Path(__file__).with_name("datatrove_peer.py")
FILES, MOST_REAL, NEAR = 8, 2000, "--set=input.dedup=near"


@app.command()
def quality(work: Path, models: list[Path], text: list[Path] = typer.Option()) -> None:  # noqa: B008
    """Each TEXT among 60% junk, under each model: the real text that stays, and the best 30%."""
    print("| model |", *(f"{file.name.partition('.')[0]} |" for file in text))
    for file in text:
        real = list(dict.fromkeys(filter(None, map(str.strip, _lines(file)))))
        rows = with_junk(real[:: -(-len(real) // MOST_REAL)], seed=1)
        pq.write_table(pa.table(list(zip(*rows, strict=True)), ["kind", "text"]), work / file.name)
    for model in models:
        cells = []
        for file in text:
            options = "--keep=0.3", "--no-prefect", "--set=input.format=parquet"
            _filter(model, work / file.name, work, *options)
            table = pq.read_table(work / "ours").to_pydict()
            is_real, is_best = np.equal(table["kind"], "real"), np.array(table["kept"])
            stays = is_best | np.equal(table["reason"], "not among the best")
            cells.append(f"{stays[is_real].mean():.1%}, {is_real[is_best].mean():.1%} |")
        print(f"| {model.name} |", *cells, flush=True)


@app.command()
def speed(
    corpus: Path,
    work: Path,
    peer: Peer = sys.executable,
    megabytes: list[int] = [1, 100, 1000],  # noqa: B006
    peer_megabytes: int = 1000,
) -> None:
    """Whole commands, from JSON Lines to Parquet. Both have a 3-gram model of CORPUS."""
    model = _model(corpus, work)
    for size in megabytes:
        crawl = _crawl(corpus, size, work)
        _show(f"{size} MB, nnlm filter", _filter(model, crawl, work, "--keep=0.3"))
        _show(f"{size} MB, --no-prefect", _filter(model, crawl, work, "--keep=0.3", "--no-prefect"))
    for mode in ("normalized", "raw") if peer else ():
        arguments = _peer_model(corpus, work, peer), mode
        took = _peer(peer, "perplexity", _crawl(corpus, peer_megabytes, work), work, *arguments)
        _show(f"{peer_megabytes} MB, datatrove, {mode} text", took)


@app.command()
def copies(corpus: Path, work: Path, peer: Peer = sys.executable) -> None:
    """Near-copies in CORPUS, with the F1 of the dropped documents against exact Jaccard."""
    lines, model = _lines(corpus), _model(corpus, work)
    crawl = _saved(work / "whole", lines, len(lines))
    if not (exact := work / "jaccard.npy").exists():
        np.save(exact, best_earlier(lines))
    right = np.load(exact) >= 0.8
    print(f"{right.sum():,} of {len(lines):,} documents are copies.")

    took, table = (
        _filter(model, crawl, work, NEAR),
        pq.read_table(work / "ours", columns=["reason"]),
    )
    found = np.isin(table["reason"].to_pylist(), ["duplicate", "near-duplicate"])
    _show(f"nnlm filter, F1 {f1_score(found, right):.3f}", took)
    if peer:
        took = _peer(peer, "near_copies", crawl, work)
        left = pq.read_table(work / "peer/table")["id"].to_numpy().astype(int)
        found = ~np.isin(np.arange(len(lines)), left)
        _show(f"datatrove, F1 {f1_score(found, right):.3f}, {found.sum():,} dropped", took)


@app.command()
def crowd(corpus: Path, work: Path, pages: int = 1_000_000) -> None:
    """Copies of the start of CORPUS: equal, and each with its own number."""
    page, model = _lines(corpus)[0][:200], _model(corpus, work)
    for name, text in {"equal": lambda _: page, "numbered": lambda n: f"{page} {n}"}.items():
        took = _filter(model, _saved(work / name, map(text, range(pages)), pages), work, NEAR)
        kept = np.sum(pq.read_table(work / "ours", columns=["kept"])["kept"])
        _show(f"{pages:,} {name} pages, {kept} kept", took)
        shutil.rmtree(work / name)


def _lines(file: Path) -> list[str]:
    return [line.rstrip("\n") for line in read_texts(file).to_pylist()]


def _model(corpus: Path, work: Path) -> Path:
    if not (work / "model/latest").exists():
        measure(nnlm_job(corpus, work / "model", "ngram_lm"))
        _filter(work / "model", _crawl(corpus, 1, work), work)  # The first use makes its index.
    return work / "model"


def _peer_model(corpus: Path, work: Path, peer: str) -> Path:
    if not (work / "pieces.binary").exists():
        if not shutil.which("lmplz"):
            sys.exit("KenLM's lmplz and build_binary are not on PATH.")
        (work / "corpus.txt").write_text("\n".join(_lines(corpus)), "utf-8")
        cut = f"{peer} -P {PEER_SCRIPT} pieces {work}/corpus.txt {work}"
        measure(
            f"{cut} | lmplz -o 3 -S 2G -T {work} | build_binary /dev/stdin {work}/pieces.binary"
        )
    return work


def _crawl(corpus: Path, megabytes: int, work: Path) -> Path:
    """The corpus again and again, each copy with another start, so that no chunk is as another."""
    if (folder := work / f"crawl-{megabytes}").exists():
        return folder
    lines = _lines(corpus)
    count = int(megabytes * 1e6 / np.mean([len(line.encode()) + 60 for line in lines]))
    return _saved(
        folder, (f"{n // len(lines)}. {lines[n % len(lines)]}" for n in range(count)), count
    )


def _saved(folder: Path, texts: Iterable[str], count: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    rows = (
        {"id": str(n), "url": f"https://example.com/{n}", "text": t} for n, t in enumerate(texts)
    )
    for number in range(FILES):
        with (folder / f"{number}.jsonl").open("w", encoding="utf-8") as sink:
            for row in islice(rows, -(-count // FILES)):
                print(json.dumps(row, ensure_ascii=False), file=sink)
    return folder


def _filter(model: Path, source: Path, work: Path, *options: str) -> Measurement:
    shutil.rmtree(work / "ours", ignore_errors=True)
    return measure([NNLM, "filter", model, source, "-o", work / "ours", *options])


def _peer(peer: str, command: str, source: Path, work: Path, *arguments: object) -> Measurement:
    shutil.rmtree(work / "peer", ignore_errors=True)
    return measure([peer, "-P", PEER_SCRIPT, command, source, work / "peer", *arguments])


def _show(name: str, took: Measurement) -> None:
    memory = f"{took.peak_mb:,.0f} MB, largest process {took.largest_mb:,.0f} MB"
    print(f"{name}: {took.wall:.1f} s, {took.cpu:.1f} s of CPU, {memory}", flush=True)


if __name__ == "__main__":
    app()
