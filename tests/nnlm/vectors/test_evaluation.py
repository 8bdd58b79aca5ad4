import numpy as np
import pyarrow as pa
import pytest
from gensim.models import KeyedVectors

from nnlm import NnlmError
from nnlm.ids.special import SPECIAL_TOKENS
from nnlm.ids.vocabulary import Vocabulary
from nnlm.vectors.evaluation import evaluate_files


def vocabulary_of(words):
    tokens = [*SPECIAL_TOKENS, *words]
    return Vocabulary(pa.table({"token": tokens, "count": [1] * len(tokens)}))


@pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")
@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_gensims(seed, tmp_path):
    random = np.random.default_rng(seed)
    stems, endings = random.normal(size=(80, 1, 24)), random.normal(size=(2, 24))
    rows = (stems + endings + random.normal(0, 0.7, (80, 2, 24))).reshape(-1, 24)
    words = [f"{stem}{ending}" for stem in range(80) for ending in ("甲", "b")] + ["3B", "4B"]
    rows = np.vstack([rows, random.normal(size=(2, 24))]).astype(np.float32)
    theirs = KeyedVectors(24)
    theirs.add_vectors(words, rows)
    stems = [random.choice(84, 2, replace=False) for _ in range(400)]
    pairs, analogies = tmp_path / "pairs", tmp_path / "analogies"
    pairs.write_text("".join(f"{a}甲\t{b}B\t{random.integers(9)}\n" for a, b in stems))
    analogies.write_text(": all\n" + "".join(f"{a}甲 {a}b {b}甲 {b}B\n" for a, b in stems))

    vectors = np.vstack([random.normal(size=(3, 24)).astype(np.float32), rows])
    similarity, analogy = evaluate_files(vectors, vocabulary_of(words), [pairs], [analogies])

    _, spearman, percent_unknown = theirs.evaluate_word_pairs(pairs)
    assert similarity["score"] == pytest.approx(spearman.statistic, abs=1e-5)
    assert similarity["covered"] / similarity["total"] == pytest.approx(1 - percent_unknown / 100)
    accuracy, (*_, total) = theirs.evaluate_word_analogies(analogies)
    assert 0.1 < analogy["score"] == accuracy < 0.9
    assert (analogy["covered"], analogy["total"]) == (
        len(total["correct"] + total["incorrect"]),
        400,
    )

    def right_by_cosmul(a, b):
        found = theirs.most_similar_cosmul([f"{a}b", f"{b}甲"], [f"{a}甲"])
        return next(word for word, _ in found if word != f"{a}B").lower() == f"{b}b"

    assert analogy["score_mul"] == np.mean(
        [right_by_cosmul(a, b) for a, b in stems if max(a, b) < 80]
    )


WORDS = ["北京", "上海", "New▁York", "苹果"]
VECTORS = np.array([[0, 0]] * 3 + [[1, 0], [1, 0.1], [1, 1], [0, 1]], np.float32)


@pytest.mark.parametrize(
    ("text", "encoding", "skipped"),
    [
        (
            "# 注释\r\n北京\t上海\t9\r\n\r\n北京\tNew York\t5\r\n北京\t苹果\t1\r\n北京\t香蕉\t1",
            "gbk",
            [],
        ),
        ("北京 上海  9\r北京 new▁york 5 \r北京 苹果 1\r北京 香蕉 1\r", "utf-8-sig", []),
        ("w1,w2,mean\n北京,上海,9\n北京,New York,5\n北京,苹果,1\n北京,香蕉,1\n", "utf-16", [1]),
        (
            "北京 上海 N 9 0\n北京 New▁York N 5 1\n北京 苹果 N 1 2\n坏行\n北京 香蕉 N 1 3\n",
            "utf-8",
            [4],
        ),
    ],
)
def test_files_are_read_as_published(text, encoding, skipped, tmp_path):
    (tmp_path / "pairs").write_bytes(text.encode(encoding))
    (score,) = evaluate_files(VECTORS, vocabulary_of(WORDS), [str(tmp_path / "pairs")], [])
    assert (score["covered"], score["total"], score["skipped_lines"]) == (3, 4, skipped)
    assert score["score"] == pytest.approx(1)


def test_without_coverage_there_is_no_score(tmp_path):
    (tmp_path / "pairs").write_text("甲 乙 1\n北京 上海 2\n")
    (tmp_path / "analogies").write_text("甲 乙 丙 丁\n")
    files = [str(tmp_path / "pairs")], [str(tmp_path / "analogies")]
    scores = evaluate_files(VECTORS, vocabulary_of(WORDS), *files)
    assert [(s["score"], s["covered"], s["total"]) for s in scores] == [(None, 1, 2), (None, 0, 1)]


def test_a_missing_file_or_one_of_the_other_kind_is_named(tmp_path):
    file = tmp_path / "questions"
    with pytest.raises(NnlmError, match=r"no file .*questions"):
        evaluate_files(VECTORS, vocabulary_of(WORDS), [], [str(file)])
    file.write_text("北京 上海 9\n")
    with pytest.raises(NnlmError, match=r"No line of .*questions has four words"):
        evaluate_files(VECTORS, vocabulary_of(WORDS), [], [str(file)])
