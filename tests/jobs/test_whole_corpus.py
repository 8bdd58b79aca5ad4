"""Counts cover the held-out text too, and no language model sees it."""

import math
import shutil
from collections import Counter

import pytest

import nnlm
from tests import references

SENTENCES = references.zipf_sentences(2, sentences=1500, words=3000)
NAMED = references.ngram_counts(SENTENCES, 6)
SETTINGS = {"text__tokenizer": "whitespace", "vocab__min_count": 2, "cooccur__window": 3}


def spelt(ngram):
    return [references.SPECIALS[word] if word in (1, 2) else word for word in ngram]


@pytest.fixture(scope="module", params=[1, 9])
def run(build, request):
    return build(
        references.as_text(SENTENCES),
        "ngrams,cooccur,termdoc",
        input__holdout=0.15,
        ngram__order=4,
        spark__partitions=request.param,
        **SETTINGS,
    )


@pytest.fixture(scope="module", params=["read", "indexed"])
def searched(run, request):
    loaded = nnlm.load(run.published.folder.path)
    if request.param == "indexed":
        loaded.index_counts()
    return loaded


def cells(run, table, *columns):
    rows = run.table(table).to_table(columns=list(columns)).to_pylist()
    found = {tuple(v for v in key if v is not None): n for *key, n in (r.values() for r in rows)}
    assert len(found) == len(rows)
    return found


def test_the_tables_cover_every_split(run):
    ids = references.as_ids(SENTENCES, run.vocabulary.tokens.to_pylist())
    splits = cells(run, "documents", "doc_id", "split")
    held_out = [words for doc, words in enumerate(ids) if splits[doc,] != "train"]
    assert len(held_out) > 300
    words = ("w1", "w2", "w3", "w4")
    assert cells(run, "ngrams", *words, "count") == references.ngram_counts(ids, 4)
    assert +Counter(cells(run, "ngrams", *words, "held_out")) == references.ngram_counts(
        held_out, 4
    )
    assert cells(run, "cooccur", "row", "col", "weight") == references.cooccurrences(ids, 3, False)
    assert cells(run, "termdoc", "doc_id", "word", "count") == Counter(
        (doc, word) for doc, words in enumerate(ids) for word in words if word > 2
    )
    assert cells(run, "word_counts", "token", "count") == Counter(
        (word,) for words in SENTENCES for word in words
    )


def test_a_document_that_lends_passages_is_counted_once(build):
    text = references.as_text(SENTENCES)
    run = build(text, "termdoc", input__document="file", input__holdout=0.2, **SETTINGS)
    known = run.vocabulary.tokens.to_pylist()[3:]
    assert run.vocabulary.counts[3] < NAMED[known[0],]
    assert run.matrix("termdoc").toarray()[3:, 0].tolist() == [NAMED[word,] for word in known]


def test_any_words_in_a_row_are_counted_exactly(searched):
    asked = [(spelt(ngram), count) for ngram, count in list(NAMED.items())[::211]]
    assert {all(word in searched.vocabulary for word in words) for words, _ in asked} == {
        True,
        False,
    }
    assert [searched.count(words) for words, _ in asked] == [count for _, count in asked]
    assert searched.count("<s>") == len(SENTENCES)
    assert searched.count("没有") == searched.count("没有 这个") == searched.count("") == 0


def test_a_copy_counts_rare_words_and_says_what_it_cannot(run, tmp_path):
    shutil.copytree(run.published.folder.path, tmp_path / "copy")
    copy = nnlm.load(tmp_path / "copy")
    copy.index_counts()
    words = next(s for s in SENTENCES if len(s) > 1 and s[0] not in run.vocabulary)
    assert copy.count(words[0]) == NAMED[words[0],]
    with pytest.raises(nnlm.NnlmError, match="copied from"):
        copy.count(words[:2])


def test_what_is_too_large_to_index_is_still_read(run, monkeypatch):
    bigrams = run.stages["ngrams"].facts["rows"][1]
    monkeypatch.setattr("nnlm.queries.searching.INDEX_BYTES", 24 * bigrams)
    loaded, word = nnlm.load(run.published.folder.path), run.vocabulary.tokens[3].as_py()
    loaded.index_counts()
    assert (list(loaded._indexed_ngrams), loaded._indexed_text) == ([2], [])
    assert loaded.top(3, 5, word) == run.top(3, 5, word)


@pytest.mark.parametrize(("order", "inside"), [(1, 0), (2, 0), (3, 0), (3, 1), (4, 2)])
def test_the_commonest_ngrams(searched, order, inside):
    containing = " ".join(searched.vocabulary.tokens[3 : 3 + inside].to_pylist())
    expected = sorted(
        (-count, searched.vocabulary.ids(ngram).tolist(), " ".join(ngram))
        for ngram, count in NAMED.items()
        if len(ngram) == order and all(word in searched.vocabulary for word in ngram)
        if f" {containing}" in f" {' '.join(ngram)}"
    )
    found = searched.top(order, 25, containing or None)
    assert found == [(ngram, -count) for count, _, ngram in expected[:25]]


@pytest.mark.parametrize(("length", "window"), [(1, None), (1, 1), (2, None)])
def test_collocations_are_ranked_by_log_dice(searched, length, window):
    phrase, reach, met = (
        searched.vocabulary.tokens[3 : 3 + length].to_pylist(),
        window or 3,
        Counter(),
    )
    for words in SENTENCES:
        if (length, window) == (1, None):  # As the `cooccur` table has them.
            words = [word for word in words if word in searched.vocabulary]
        for at in range(len(words)):
            if words[at : at + length] == phrase:
                met.update(words[max(at - reach, 0) : at] + words[at + length :][:reach])
    expected = {
        word: (n, pytest.approx(14 + math.log2(2 * n / (NAMED[*phrase] + NAMED[word,]))))
        for word, n in met.items()
        if word in searched.vocabulary and word not in phrase
    }
    found = searched.collocations(" ".join(phrase), None, window)
    assert {word: (n, score) for word, n, score in found} == expected
    assert found == sorted(found, key=lambda row: -row.log_dice)


def test_changing_the_held_out_text_changes_no_language_model(build, tmp_path):
    def models(test):
        for name, text in (
            ("train", SENTENCES[:900]),
            ("valid", SENTENCES[900:999]),
            ("test", test),
        ):
            (tmp_path / name).write_text(references.as_text(text), "utf-8")
        given = {f"input__{split}": str(tmp_path / split) for split in ("valid", "test")}
        run = build(tmp_path / "train", "arpa,train", train__epochs=1, **given, **SETTINGS)
        files = {
            (stage, name): (run.stages[stage].folder / name).read_bytes()
            for stage in ("vocab", "rare_words", "ngram_lm", "arpa", "train")
            for name in run.stages[stage].files
            if name != "loss.parquet"  # It has times.
        }
        return run, files

    first, first_files = models(SENTENCES[1000:])
    second, second_files = models([["新", "词", *words] for words in SENTENCES[:400]])
    assert first_files == second_files
    assert first.score("新 词") == second.score("新 词")
    assert (first.count("新 词"), second.count("新 词")) == (0, 400)
