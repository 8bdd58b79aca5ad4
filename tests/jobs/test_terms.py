import json
import random
from collections import defaultdict

import jieba
import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import nnlm
from flows.cli import app
from nnlm.counts import phrases
from nnlm.text.learned import LearnedWords
from nnlm.text.tokens import Tokens
from nnlm.text.word_classes import FUNCTION, MARK, NOUN, OTHER, PARTICLE

PLANTED = ["量子纠缠引擎", "星际物流协议", "quantum drive"]
NOUNS = """学校 医院 工厂 农民 城市 河流 汽车 电话 报纸 银行 商店 公园 医生 教师 学生 工人 飞机
    火车 桥梁 森林 草原 海洋 电影 音乐 小说 诗歌 蔬菜 水果 粮食 钢铁""".split()  # noqa: SIM905
VERBS = ["喜欢", "研究", "讨论", "发现", "需要", "关心", "介绍", "批评", "支持", "看见"]


def text_of(seed, lines, terms=PLANTED):
    draw = random.Random(seed)

    def thing():
        return draw.choice(terms if draw.random() < 0.2 else NOUNS)

    def clause():
        return thing() + draw.choice(["的", "和"]) + thing() + draw.choice(VERBS) + thing()

    return "".join(f"{clause()}，{clause()}。\n" for _ in range(lines))


TEXT = text_of(0, 700).replace("quantum", "Quantum")
SETTINGS = {"input__holdout": 0.1, "text__lowercase": True}


@pytest.fixture(scope="module")
def plain(build):
    return build(TEXT, "terms,ngram_lm,report", **SETTINGS)


@pytest.fixture(scope="module")
def learned(build):
    return build(TEXT, "terms,ngram_lm,evaluate", text__learn_words=True, **SETTINGS)


@pytest.mark.parametrize("tasks", [1, 4])
def test_phrases_and_their_neighbours_equal_a_plain_count(tasks):
    classes = np.array([MARK, OTHER, PARTICLE, FUNCTION, *[NOUN] * 4], np.int8)
    ids = np.random.default_rng(0).choice(8, 4000, p=[0.04] * 4 + [0.5, 0.2, 0.1, 0.04])
    stream = phrases.stream_of(ids.astype(np.int32), np.arange(0, 4001, 20))
    around, listed = defaultdict(list), stream.tolist()
    for length in range(2, phrases.LONGEST + 1):
        for at in range(len(listed) - length):
            if min(words := tuple(listed[at : at + length])) > 2:
                around[words].append((listed[at - 1], listed[at + length]))

    def side(words):
        breaks = sum(word in (0, 2, 3) for word in words)
        return [len({*words} - {0, 1}) + words.count(1), words.count(0), breaks]

    expected = [
        [
            *words,
            *[0] * (5 - len(words)),
            len(met),
            *side([a for a, _ in met]),
            *side([b for _, b in met]),
        ]
        for words, met in around.items()
        if len(met) >= 3
    ]
    blocks = phrases.phrase_blocks(stream, classes, tasks)
    rows = [row for _, b in blocks for row in phrases.count_phrases([b], classes, 3).tolist()]
    assert sorted(rows) == sorted(expected)


def test_the_planted_terms_come_first_with_their_counts_in_all_splits(plain):
    found = {term: count for term, count, _ in plain.terms(len(PLANTED))}
    assert found == {term: TEXT.lower().count(term) for term in PLANTED}
    assert found == {term: plain.count(term.upper()) for term in PLANTED}
    assert plain.table("terms").count_rows() == len(plain.terms(None))
    assert PLANTED[0] in (plain.stages["report"].folder / "index.html").read_bytes().decode()


def test_the_terms_do_not_depend_on_partitions_or_on_learning(plain, learned, build):
    spread = build(TEXT, "terms", spark__partitions=5, **SETTINGS)
    assert plain.terms(None) == spread.terms(None) == learned.terms(None)


def test_jieba_and_our_tokenizer_take_the_dictionary(plain):
    file, theirs = (plain.stages["terms"].folder / "user_dict.txt").path, jieba.Tokenizer()
    assert PLANTED[0] not in theirs.lcut(f"研究{PLANTED[0]}")
    theirs.load_userdict(file)
    assert PLANTED[0] in theirs.lcut(f"研究{PLANTED[0]}")
    ours = nnlm.Tokenizer(user_dict=file).cut(PLANTED).to_pylist()
    assert ours == [[term.replace(" ", "▁")] for term in PLANTED]


def test_learned_words_are_tokens_of_the_corpus_and_of_queries(plain, learned):
    assert learned.tokenize(f"{PLANTED[0]}和QUANTUM drive") == [PLANTED[0], "和", "quantum▁drive"]
    tokens = learned.tokenizer.cut(TEXT.splitlines()).flatten()
    counted = learned.table("word_counts").to_table().to_pylist()
    assert {row["token"]: row["count"] for row in counted} == {
        row["values"]: row["counts"] for row in tokens.value_counts().to_pylist()
    }
    for term in PLANTED:
        assert learned.count(plain.tokenize(term)) == learned.count(term) == plain.count(term)
    splits = [run.table("documents").to_table()["split"] for run in (learned, plain)]
    assert splits[0] == splits[1]
    bits = [run.score(text_of(1, 100))["bits_per_char"] for run in (learned, plain)]
    assert bits[0] < bits[1]


def test_no_word_is_learned_from_held_out_text(build, learned, tmp_path):
    (tmp_path / "test.txt").write_text(text_of(2, 300, ["海底光缆网络"]), "utf-8")
    run = build(TEXT, "terms", text__learn_words=True, input__test=str(tmp_path / "test.txt"))
    assert "海底光缆网络" in dict(term[:2] for term in run.terms(5))
    assert len(run.tokenize("海底光缆网络")) > 1
    again = build(
        list(learned.settings["input.paths"]),
        "vocab",
        out=learned.settings["output"],
        text__learn_words=True,
        **SETTINGS | {"input__holdout": 0.2},
    )
    assert again.events.reasons["tokenize"] == "input.holdout changed"


def test_a_text_without_phrases_has_no_terms(build):
    run = build("甲\n。\n", "terms,vocab", text__learn_words=True)
    assert (run.terms(), run.tokenize("甲")) == ([], ["甲"])


def test_joining_takes_the_longest_whole_tokens_within_a_sentence():
    words = pa.array([*"abcab", "cd", "a", "b", "ab", "c"], pa.large_string())
    tokens = Tokens(words, np.array([0, 7, 8, 10]), np.array([0, 3]))
    joined = LearnedWords(["a▁b", "a▁b▁c"]).join(tokens)
    assert joined.values.to_pylist() == ["a▁b▁c", "a▁b", "cd", "a", "b", "a▁b▁c"]
    assert joined.sentence_offsets.tolist() == [0, 4, 5, 6]


def test_a_phrase_where_one_token_is_wanted_says_how_it_is_cut(plain):
    with pytest.raises(nnlm.NnlmError, match=r"at least 2, since .* 'quantum drive'"):
        plain.top(containing="Quantum Drive")
    with pytest.raises(nnlm.NnlmError, match=r"'quantum drive'.*`collocations`"):
        plain.cooccurrences("Quantum Drive")


def test_the_commands(plain):
    def ask(command, *arguments):
        words = [command, plain.settings["output"], *arguments]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    assert json.loads(ask("terms", "-k", "2", "--json")) == [t._asdict() for t in plain.terms(2)]
    assert ask("count", "QUANTUM") == f"{TEXT.count('Quantum')}\n"
    assert ask("top", "--order=2", "--containing=Drive", "-k1").startswith("quantum drive\t")
    assert {"，", "。"} & set(ask("top").split()) - set(ask("top", "--no-punctuation").split())
    assert ask("collocations", "Quantum", "--window=1", "-k1").split()[::2] == ["drive", "14"]
