from itertools import pairwise

import pytest

import nnlm


def sentences_of(text, **settings):
    tokens, _ = nnlm.Tokenizer(**settings).encode([text])
    words = tokens.values.to_pylist()
    return ["".join(words[start:end]) for start, end in pairwise(tokens.sentence_offsets)]


@pytest.mark.parametrize("tokenizer", ["jieba", "char"])
@pytest.mark.parametrize(
    "marked",
    [
        "他说：“涨了3.5%。”|真的吗？|是的！",
        "什么？！|（完。）|「好。」|“他说‘走。’”|他走了。 ”|对。",
        "“走！”，他说；然后……就走了。",
        "《你好！李焕英》好看吗？|《家》呢？",
        '他说"好。"|她说。|"走吧。"',
        "你呢?|我很好!|真的.|好的",
        "步骤：1. 打开。|2. 关上。",
        "Dr. Li paid $3.50. |He left.",
        "He lives in the U.S. |He joined the U.S. Army at 5 p.m. on Monday.",
        "J. K. Rowling, e.g., met Mr. A. Smith vs. Fig. 3. |Then Plan B. |It failed.",
        "We sell pears, etc. and nuts, etc. |Smith buys them.",
        '"Why?" he asked. |"Because."  |She left... |Well... no. |(Really.) |Yes!',
        "See example.com or v1.2.3?x=1. |Yahoo! is there.",
        "一行\n|两行\u2028|三行",
    ],
)
def test_sentences_end_at_the_bars(marked, tokenizer):
    expected = ["".join(sentence.split()) for sentence in marked.split("|")]
    assert sentences_of(marked.replace("|", ""), tokenizer=tokenizer) == expected


def test_without_splitting_only_a_line_end_ends_a_sentence():
    assert sentences_of("一。二。\n三。", sentences=False) == ["一。二。", "三。"]


def test_stop_words_go_after_sentences_are_split(tmp_path):
    (tmp_path / "stop.txt").write_text("。\n的\n", encoding="utf-8")
    sentences = sentences_of("我的书。的。你的笔。", stopwords=str(tmp_path / "stop.txt"))
    assert sentences == ["我书", "你笔"]
