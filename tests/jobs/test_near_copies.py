"""`input.dedup = "near"` against exact Jaccard similarity, in runs and in filters."""

import random

import numpy as np
import pytest

from benchmarks.jaccard import best_earlier, f1_score
from nnlm.store.results import Evaluation
from tests.jobs.test_input import TINY_SPLITS, facts
from tests.nnlm.corpus.samples import as_text, save

NEAR = {"input__dedup": "near"}


def edited(text, share, draw):
    return "".join(draw.choice(text) if draw.random() < share else char for char in text)


@pytest.fixture(scope="module")
def pages(news):
    draw, originals = random.Random(0), [line for line in news if len(line) > 150][:600]
    shares = (0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)
    copies = [edited(draw.choice(originals), draw.choice(shares), draw) for _ in range(600)]
    return draw.sample(originals + copies, 1200)


def lines_left(run):
    return run.table("documents").to_table()["line"].to_pylist()


def test_runs_and_filters_drop_the_same_copies_on_any_partitions(
    build, filter_with, news_model, pages, tmp_path
):
    file = save(tmp_path / "pages.txt", as_text(pages))
    run = build(file, "vocab", **NEAR)
    is_copy = ~np.isin(np.arange(1, 1201), lines_left(run))
    assert f1_score(is_copy, best_earlier(pages) >= 0.8) >= 0.97
    dropped = facts(run).dropped
    assert dropped["duplicate"] == 1200 - len(set(pages))
    assert dropped["near-duplicate"] == is_copy.sum() - dropped["duplicate"] > 100
    assert lines_left(build(file, "vocab", **NEAR, **TINY_SPLITS)) == lines_left(run)

    table, _ = filter_with(news_model, file, **NEAR)
    marked = np.isin(table["reason"].to_pylist(), ["duplicate", "near-duplicate"])
    is_junk = ~marked & ~table["kept"].to_numpy()
    assert is_junk.sum() < 10 and (marked == is_copy)[~is_junk].all()
    assert filter_with(news_model, file, **NEAR, **TINY_SPLITS)[0] == table
    exact, _ = filter_with(news_model, file, input__dedup=True)
    assert set(exact["reason"].to_pylist()) == set(table["reason"].to_pylist()) - {"near-duplicate"}


def test_a_crowd_of_copies_leaves_its_first(filter_with, news_model, pages, tmp_path):
    crowd = [f"{pages[0]}第{number // 2}页" for number in range(20_000)]
    table, _ = filter_with(news_model, save(tmp_path / "a.txt", as_text(crowd)), **NEAR)
    assert table.filter(table["kept"])["line"].to_pylist() == [1]


def test_a_document_that_lies_in_several_parts_is_compared_whole(build, news, tmp_path):
    books = [news[:600], news[600:1200], ["再版说明", *news[:590]], news[:300]]
    for number, book in enumerate(books):
        save(tmp_path / f"{number}.txt", as_text(book))
    run = build(tmp_path, "vocab", input__document="file", **NEAR, **TINY_SPLITS)
    sources = run.table("documents").to_table()["source"].to_pylist()
    assert [source[-5] for source in sources] == ["0", "1", "3"]


def test_held_out_figures_leave_out_near_copies_of_training_text(build, news):
    draw, originals = random.Random(1), [line for line in news if len(line) > 150][:1000]
    # No sentence of a copy is whole.
    copies = [line.replace("。", "啊。") for line in originals[:500]]
    lines = draw.sample(originals + copies, 1500)
    run = build(as_text(lines), "ngram_lm,evaluate", input__holdout=0.2)
    splits = dict(zip(lines, run.table("documents").to_table()["split"].to_pylist(), strict=True))
    twins = dict(zip(originals + copies, [*copies, *[""] * 500, *originals[:500]], strict=True))
    sizes = {line: len(run.tokenize(line)) for line in lines if splits[line] == "test"}
    seen = sum(size for line, size in sizes.items() if splits.get(twins[line]) == "train")
    left_out = run.stages.need(Evaluation).result.repeated_share["test"]
    assert left_out == pytest.approx(seen / sum(sizes.values()), abs=0.02) and left_out > 0.3
