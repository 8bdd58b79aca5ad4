from collections import Counter

import numpy as np
import pytest

from nnlm.store.results import NgramCounts
from tests import references

SENTENCES = references.zipf_sentences(1, sentences=500, words=400)
TOKENS = references.vocabulary(SENTENCES, min_count=2)
IDS = references.as_ids(SENTENCES, TOKENS)
WHOLE = {"text__tokenizer": "whitespace", "input__holdout": 0}


@pytest.fixture(scope="module", params=[1, 7])
def run(build, request):
    return build(
        references.as_text(SENTENCES),
        "ngrams,glove,termdoc",
        vocab__min_count=2,
        ngram__order=4,
        cooccur__window=3,
        cooccur__weighting="harmonic",
        spark__partitions=request.param,
        **WHOLE,
    )


def rows(run, name, *columns):
    table = run.table(name).to_table(columns=list(columns))
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def test_vocabulary(run):
    counts = references.ngram_counts(IDS, 1)
    documents = Counter(word for sentence in IDS for word in {1, 2, *sentence})
    assert counts[0,] > 0
    assert rows(run, "vocab", "id", "token", "count", "doc_count") == [
        (word, token, counts[word,], documents[word]) for word, token in enumerate(TOKENS)
    ]


def test_ngrams(run):
    found = rows(run, "ngrams", "order", "count", "w1", "w2", "w3", "w4")
    assert all(words[order:] == [None] * (4 - order) for order, _, *words in found)
    expected = references.ngram_counts(IDS, 4)
    assert sorted((tuple(w[:order]), count) for order, count, *w in found) == sorted(
        expected.items()
    )


def test_partitions_are_as_asked(run):
    files = len(list((run.stages["ngrams"].folder / "order=4").children()))
    assert files == 1 if run.settings["spark.partitions"] == 1 else files >= 7


def test_cooccurrences(run):
    expected = references.cooccurrences(IDS, 3, harmonic=True)
    assert rows(run, "cooccur", "row", "col", "weight") == [
        (*k, v) for k, v in sorted(expected.items())
    ]
    assert (run.matrix("cooccur") != run.matrix("cooccur").T).nnz == 0
    assert run.stages["cooccur"].size < 8 * len(expected)  # What the weights alone take unpacked.


def test_word_document_matrix(run):
    expected = Counter((doc, word) for doc, words in enumerate(IDS) for word in words if word > 2)
    assert rows(run, "termdoc", "doc_id", "word", "count") == [
        (*k, v) for k, v in sorted(expected.items())
    ]
    assert run.matrix("termdoc").shape == (len(TOKENS), len(IDS))
    assert {(doc, word): n for (word, doc), n in run.matrix("termdoc").todok().items()} == expected


def test_spark_reads_the_tables_as_they_are(run, cluster):
    from pyspark.sql import SparkSession

    ngrams = SparkSession(cluster.context).read.parquet(str(run.stages["ngrams"].folder))
    found = ngrams.select("order", "count", "w1", "w4").collect()
    assert Counter(map(tuple, found)) == Counter(rows(run, "ngrams", "order", "count", "w1", "w4"))
    cells = SparkSession(cluster.context).read.parquet(str(run.stages["cooccur"].folder)).collect()
    assert sorted(map(tuple, cells)) == rows(run, "cooccur", "row", "col", "weight")


def test_glove_files(run):
    folder = run.stages["glove"].folder
    words = [line.split(" ") for line in (folder / "vocab.txt").read_bytes().decode().splitlines()]
    assert words == [
        [token, str(count)] for token, count in rows(run, "vocab", "token", "count")[3:]
    ]
    records = np.frombuffer((folder / "cooccurrence.bin").read_bytes(), "<i4,<i4,<f8").tolist()
    expected = references.cooccurrences(IDS, 3, harmonic=True)
    assert {(words[a - 1][0], words[b - 1][0]): weight for a, b, weight in records} == {
        (TOKENS[a], TOKENS[b]): weight for (a, b), weight in expected.items()
    }


def test_an_ngram_is_looked_up_by_its_tokens(run):
    for ngram, count in list(references.ngram_counts(IDS, 4).items())[::40]:
        assert run.count([TOKENS[word] for word in ngram]) == count
    assert run.count(f"</s> {TOKENS[3]}") == 0


@pytest.mark.parametrize("word", [3, 40, len(TOKENS) - 1])
def test_a_words_neighbours_have_their_share_of_its_row(run, word):
    cells = references.cooccurrences(IDS, 3, harmonic=True)
    row = {TOKENS[col]: weight for (centre, col), weight in cells.items() if centre == word}
    found = run.cooccurrences(TOKENS[word], k=None)
    assert [weight for _, weight, _ in found] == sorted(row.values(), reverse=True)
    shares = {token: weight / sum(row.values()) for token, weight in row.items()}
    assert {token: share for token, _, share in found} == pytest.approx(shares)
    assert run.cooccurrences(TOKENS[word], k=2) == found[:2]


def test_plain_weights_count_each_neighbour_once(build):
    run = build(references.as_text(SENTENCES), "cooccur", vocab__min_count=2, **WHOLE)
    cells = {
        (row, col): weight for row, col, weight in rows(run, "cooccur", "row", "col", "weight")
    }
    assert cells == references.cooccurrences(IDS, 10, harmonic=False)


def test_a_capped_vocabulary_keeps_the_commonest_words(build):
    run = build(
        references.as_text(SENTENCES), "vocab", vocab__max_size=25, spark__partitions=3, **WHOLE
    )
    assert run.vocabulary.tokens.to_pylist() == references.vocabulary(SENTENCES, max_size=25)


def test_sentences_of_one_word_have_no_neighbours(build):
    run = build("甲\n乙\n", "cooccur,arpa", ngram__order=5, **WHOLE)
    assert run.matrix("cooccur").nnz == 0
    assert run.stages.need(NgramCounts).result.rows == [4, 4, 2, 0, 0]
