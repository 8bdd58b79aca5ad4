import numpy as np
import pytest
from gensim.models import KeyedVectors

from nnlm import NnlmError
from nnlm.ids.special import FIRST_WORD, SPECIAL_TOKENS

TOKENIZED = {"text__tokenizer": "whitespace", "input__holdout": 0, "vocab__min_count": 1}
TOPICS = [
    "医生 医院 病人 手术 药品 护士",
    "法院 判决 律师 被告 证据 诉讼",
    "football 球队 比赛 教练 冠军 进球",
]


@pytest.fixture(scope="module")
def run(build):
    sentences = np.random.default_rng(0).zipf(1.3, (800, 8)) % 400
    text = "\n".join(" ".join(f"词{word}" for word in sentence) for sentence in sentences)
    return build(text, "svd", svd__dim=16, **TOKENIZED)


@pytest.fixture(scope="module")
def theirs(run):
    vectors = KeyedVectors(16)
    vectors.add_vectors(run.vocabulary.tokens[FIRST_WORD:].to_pylist(), run.vectors()[FIRST_WORD:])
    return vectors


@pytest.fixture(scope="module")
def tiny(build):
    return build("我 爱 你 祖国\n我 爱 你 母亲 和 父亲\n", "svd,termdoc", **TOKENIZED)


def assert_same_ranking(ours, theirs):
    assert dict(ours) == pytest.approx(dict(theirs), rel=1e-4, abs=1e-5)
    assert [score for _, score in ours] == sorted(dict(ours).values(), reverse=True)


@pytest.mark.parametrize("k", [1, 10, 1000])
def test_neighbours_equal_gensims(run, theirs, k):
    for word in ("词1", "词7", "词30"):
        assert_same_ranking(run.similar(word, "svd", k), theirs.most_similar(word, topn=k))


@pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")
def test_similarity_and_analogies_equal_gensims(run, theirs):
    assert run.similarity("词1", "词2") == pytest.approx(theirs.similarity("词1", "词2"), abs=1e-6)
    words, sides = ("词1", "词2", "词3"), (["词2", "词3"], ["词1"])
    assert_same_ranking(run.analogy(*words), theirs.most_similar(*sides))
    assert_same_ranking(run.analogy(*words, method="mul"), theirs.most_similar_cosmul(*sides))


def test_special_tokens_are_never_neighbours(build):
    centred = build("甲 乙 丙\n甲 丁\n", "svd", svd__center=True, **TOKENIZED)
    assert centred.vectors()[: len(SPECIAL_TOKENS)].any(axis=1).all()
    assert {token for token, _ in centred.similar("甲", k=50)} == {"乙", "丙", "丁"}


def test_the_plain_sentence_vector_is_the_mean_of_the_known_words(run):
    mean = (2 * run.vector("词1") + run.vector("词5")) / 3
    np.testing.assert_allclose(
        run.sentence_vector("词1 生词 词5 词1", method="mean"), mean, atol=1e-6
    )
    rows = run.sentence_vectors(["词1 生词 词5 词1", "生词", ""], method="mean")
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows, [mean, 0 * mean, 0 * mean], atol=1e-6)


@pytest.fixture(scope="module")
def topics(build):
    """Words of one topic meet only each other."""
    random, words = np.random.default_rng(0), [topic.split() for topic in TOPICS]
    lines = [" ".join(random.choice(words[n % 3], 6)) for n in range(600)]
    return build("\n".join(lines), "svd", svd__dim=3, text__lowercase=True, **TOKENIZED)


@pytest.mark.parametrize(
    ("text", "parts", "topic"),
    [
        ("医院医生", ["医院", "医生"], 0),
        ("药剂", ["药"], 0),
        ("法院 判决", ["法院", "判决"], 1),
        ("Footballers", ["football"], 2),
        ("FOOTBALL", [], 2),
    ],
)
def test_any_word_or_phrase_has_a_vector_near_its_parts(topics, text, parts, topic):
    assert topics.vector_parts(text) == parts
    nearest = dict(topics.similar(text, k=2))
    assert set(nearest) <= set(TOPICS[topic].split()) - set(text.lower().split())
    assert topics.similar(topics.vector(text), k=1)[0][0] in TOPICS[topic]
    assert {w: topics.similarity(text, w) for w in nearest} == pytest.approx(nearest, abs=1e-5)


def test_sentence_vectors_tell_same_words_from_same_topic_from_neither(topics, tmp_path):
    texts = [
        "医生 医院 病人 手术",
        "手术 病人 医院 护士",
        "药品 护士",
        "法院 判决 律师",
        "猫 狗",
        "",
    ]
    rows = topics.sentence_vectors(texts)
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), [1, 1, 1, 1, 0, 0], atol=1e-5)
    assert np.all(np.diff(rows[:4] @ rows[0]) < -0.1)
    np.testing.assert_allclose(topics.sentence_vector(texts[2]), rows[2], atol=1e-6)
    assert topics.similarity(*texts[:2]) == pytest.approx(rows[0] @ rows[1], abs=1e-6)
    assert topics.similar(rows[3], k=1)[0][0] in TOPICS[1]
    assert topics.sentence_vectors([]).shape == (0, rows.shape[1])

    lines = [f"{texts[0]}\t{text}\t{9 - n}\n" for n, text in enumerate(texts[:5])]
    (tmp_path / "pairs").write_text("".join(lines), "utf-8")
    (score,) = topics.evaluate(similarity=tmp_path / "pairs")
    assert (score["score"], score["covered"], score["total"]) == (pytest.approx(1), 4, 5)


def test_bag_of_words_counts_within_each_document(tiny):
    dictionary = tiny.vocabulary.ids(["我", "爱", "你", "祖国", "母亲", "和", "父亲"])
    assert tiny.vocabulary.counts[dictionary].tolist() == [2, 2, 2, 1, 1, 1, 1]
    bags = tiny.bag_of_words(["我 爱 你 祖国", "我 爱 你 母亲 和 父亲"]).toarray()
    assert bags[:, dictionary].tolist() == [[1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 1, 1, 1]]
    assert bags.tolist() == tiny.matrix("termdoc").toarray().T.tolist()
    assert tiny.bag_of_words(["爱 爱 生词"]).data.tolist() == [2]
    assert tiny.bag_of_words([]).shape == (0, len(tiny.vocabulary))


def test_character_and_rank_ids(tiny):
    assert tiny.character_ids("努力") == [0x52AA, 0x529B]
    # 亲 你 我 爱 occur twice, and 和 国 母 父 祖 once.
    assert tiny.rank_ids("父亲爱猫") == [8, 1, 4, 0]
    assert tiny.rank_ids("父亲爱猫", by="codepoint") == [8, 1, 7, 0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda run: run.similar("猫"), "not in the vocabulary, nor"),
        (lambda run: run.similar(""), "not in the vocabulary, nor"),
        (lambda run: run.similar([1.0, 2.0]), "row of 128 finite numbers"),
        (lambda run: run.similar([np.nan] * 128), "finite"),
        (lambda run: run.similar(np.zeros(128)), "all zeros"),
        (lambda run: run.sentence_vector("我", method="max"), "blend or mean"),
        (lambda run: run.similar("<s>"), "all zeros"),
        (lambda run: run.similar("我", k=0), "at least one"),
        (lambda run: run.similar("我", "nnlm"), "--only train"),
        (lambda run: run.vectors("glove"), "nnlm or svd"),
        (lambda run: run.analogy("我", "爱", "你", method="sub"), "add or mul"),
        (lambda run: run.sentence_vector("生词"), "No word of"),
        (lambda run: run.rank_ids("我", by="strokes"), "frequency or codepoint"),
        (lambda run: run.evaluate(), "--similarity"),
    ],
)
def test_mistakes_are_explained(tiny, ask, message):
    with pytest.raises(NnlmError, match=message):
        ask(tiny)
