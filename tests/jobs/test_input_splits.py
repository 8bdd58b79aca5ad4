"""Held-out text, repeats, and documents that lie in several parts."""

import gzip
from collections import Counter

import numpy as np
import pytest

import nnlm
from nnlm.corpus.holdout import SPLITS
from nnlm.errors import NnlmError
from nnlm.ids.sentences import Sentences, shard_files
from nnlm.store.results import Encoded
from tests.jobs.test_input import TINY_SPLITS, facts, padded, rows
from tests.nnlm.corpus.samples import as_text, lines_of, save

NOVELS = [lines_of(1000, seed) for seed in range(3)]
BY_FILE = {"input__document": "file", "vocab__min_count": 1}


def encoded(run, split):
    shards = shard_files(run.stages.need(Encoded), split)
    return Sentences.concatenate([Sentences.read(shard) for shard in shards])


def counts(run):
    return {token: count for _, token, count, _ in rows(run, "vocab")[3:]}


def counts_of(lines):
    return Counter(nnlm.Tokenizer().cut(lines).flatten().to_pylist())


@pytest.fixture(scope="module")
def novels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("novels")
    save(folder / "0.txt", "\n\n" + as_text(NOVELS[0]))
    save(folder / "1.txt.gz", gzip.compress(as_text(padded(NOVELS[1])).encode()))
    save(folder / "2.txt", "".join(NOVELS[2]))
    return folder


@pytest.fixture(scope="module")
def whole(build, novels):
    return build(novels, "termdoc", input__holdout=0.1, **BY_FILE)


def test_three_novels_each_lend_a_fair_share(whole):
    sentences = np.array([np.bincount(encoded(whole, split).doc_ids) for split in SPLITS])
    assert sentences[1:] / sentences.sum(axis=0) == pytest.approx(np.full((2, 3), 0.1), abs=0.08)
    assert sentences.sum(axis=1) / sentences.sum() == pytest.approx([0.8, 0.1, 0.1], abs=0.05)
    assert [row[2:] for row in rows(whole, "documents")] == [(3, "train"), *[(1, "train")] * 2]
    valid = encoded(whole, "valid")
    assert 8 < len(valid) / valid.opens.sum() < 40  # Passages, not single sentences.


def test_a_document_in_several_parts_is_still_one(build, novels, whole):
    split = build(novels, "termdoc", input__holdout=0.1, spark__task_memory_mb=1, **BY_FILE)
    assert len(shard_files(split.stages.need(Encoded))) > len(NOVELS)
    for table in ("documents", "vocab", "termdoc"):
        assert rows(split, table) == rows(whole, table)
    assert max(doc_count for *_, doc_count in rows(split, "vocab")) == 3
    for name in SPLITS:
        for field, array in vars(encoded(split, name)).items():
            assert array.tolist() == getattr(encoded(whole, name), field).tolist(), (name, field)


def test_content_alone_decides_what_is_held_out(build):
    def splits(lines):
        documents = rows(build(as_text(lines), "vocab", input__holdout=0.1), "documents")
        return {(lines[line - 1], split) for _, _, line, split in documents}

    few, more = splits(NOVELS[0]), splits([*NOVELS[1], *NOVELS[0][::-1], *NOVELS[0]])
    assert few < more and len(more) == len({*NOVELS[0], *NOVELS[1]})
    shares = Counter(split for _, split in more)
    assert [shares["valid"], shares["test"]] == pytest.approx([200, 200], rel=0.25)


def test_given_files_replace_the_holdout_and_stay_out_of_training(build, tmp_path):
    for name, lines in zip(SPLITS, NOVELS, strict=True):
        save(tmp_path / f"{name}.txt", as_text(lines))
    given = {f"input__{name}": str(tmp_path / f"{name}.txt") for name in SPLITS[1:]}
    run = build(tmp_path, "encode", vocab__min_count=1, **given)
    assert counts(run) == counts_of(NOVELS[0])
    documents = Counter((source, split) for _, source, _, split in rows(run, "documents"))
    assert documents == {(str(tmp_path / f"{name}.txt"), name): 1000 for name in SPLITS}
    assert len(encoded(run, "valid").ids) == counts_of(NOVELS[1]).total()
    with pytest.raises(NnlmError, match="none is left to train"):
        build(tmp_path / "valid.txt", "vocab", **given)


@pytest.mark.parametrize("pieces", [{}, TINY_SPLITS])
def test_the_first_of_equal_documents_stays(build, tmp_path, pieces):
    save(tmp_path / "a.txt", as_text(NOVELS[0] + NOVELS[0][:300]))
    save(tmp_path / "b.txt", as_text(f"\u3000{line}" for line in NOVELS[0]).encode("gbk"))
    save(tmp_path / "c.txt", as_text([NOVELS[0][0], NOVELS[0][0] + "完"]))
    run = build(
        tmp_path, "vocab", input__dedup=True, input__holdout=0, vocab__min_count=1, **pieces
    )
    assert counts(run) == counts_of([*NOVELS[0], NOVELS[0][0] + "完"])
    places = [(doc_id, source[-5:], line) for doc_id, source, line, _ in rows(run, "documents")]
    assert places == [*((at, "a.txt", at + 1) for at in range(1000)), (1000, "c.txt", 2)]
    assert (facts(run).records_kept, facts(run).dropped) == (1001, {"duplicate": 1301})


def test_files_are_compared_whole_however_they_are_split(build, tmp_path):
    save(tmp_path / "a.txt", as_text(NOVELS[0]))
    save(tmp_path / "copy.txt", as_text(NOVELS[0]).encode("gbk"))
    save(tmp_path / "other-end.txt", as_text(NOVELS[0])[:-2] + "完\n")
    run = build(tmp_path, "vocab", input__dedup=True, input__holdout=0, **TINY_SPLITS, **BY_FILE)
    assert counts(run) == counts_of([*NOVELS[0], as_text(NOVELS[0])[:-2] + "完"])
    assert (facts(run).documents, facts(run).dropped) == (2, {"duplicate": 1000})


def test_the_first_of_equal_sentences_stays(build):
    text = "北京。上海。北京。\n上海。\n上海。天津。\n"
    run = build(text, "termdoc", input__dedup="sentences")
    assert counts(run) == {"。": 3, "北京": 1, "上海": 1, "天津": 1}
    assert [line for _, _, line, _ in rows(run, "documents")] == [1, 3]
    assert np.diff(run.matrix("termdoc").tocsc().indptr).tolist() == [3, 2]
    assert (facts(run).duplicate_sentences, facts(run).dropped) == (3, {"duplicate": 1})
