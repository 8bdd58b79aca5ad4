import random
from dataclasses import asdict

import pytest

import nnlm
from nnlm.text.rules import TextRules

LINKS = [
    "https://example.com/a/b.html?from=app&id=35#top",
    "http://t.example.com/zX8kQ2a",
    "ftp://me:pw@10.0.0.1:21/",
    "https://example.com/wiki/C_(language)",
    "WWW.example.com/a?b=c!d",
    "t.cn/A6x1Yz",
    "help.desk+cn@mail.example.com",
    "123456@163.com",
    "@demo_user_01",
]


def cut(text, **settings):
    return nnlm.Tokenizer(**settings).cut([text]).to_pylist()[0]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ""),
        ("请看", "，谢谢"),
        ("See ", ". Thanks"),
        ("(", ")"),
        ("去：", ",好"),
        ("[a](", ")!"),
    ],
)
def test_a_link_is_one_token(link, before, after):
    assert cut(before + link + after) == [*cut(before), link, *cut(after)]


@pytest.mark.parametrize(
    "text",
    [
        "4K@60Hz",
        "1/2 and/or km/h",
        "@ 5 @5元 @山间",
        "a @-@ b",
        "http:// www. Wow.",
        "ASP.NET/C# 8:30",
        "a@b",
    ],
)
def test_other_symbols_are_cut_as_before(text):
    assert cut(text) == cut(text, links=False)


def test_a_link_ends_no_sentence_and_costs_no_record():
    tokens, _ = nnlm.Tokenizer().encode(["看http://a.cn/x?y!z吧。好", "http://a.cn/" + "x/" * 3000])
    assert tokens.record_offsets.tolist() == [0, 2, 3]
    assert max(map(len, tokens.values.dictionary.to_pylist())) < 2100


def test_no_character_is_lost_or_joined_across_a_space():
    draw = random.Random(0)
    pieces = [
        "http",
        "://",
        "www",
        ".",
        "com",
        "/",
        "@",
        "a",
        "1",
        " ",
        "中",
        "(",
        ")",
        "_",
        "é",
        "-",
    ]
    texts = ["".join(draw.choices(pieces, k=draw.randrange(12))) for _ in range(5000)]
    for text, tokens in zip(texts, nnlm.Tokenizer().cut(texts).to_pylist(), strict=True):
        assert "".join(tokens) == text.replace(" ", "")


def test_stored_rules_without_it_cut_links_as_their_corpus_was_cut():
    stored = asdict(nnlm.Tokenizer().rules)
    del stored["links"]
    tokens = nnlm.Tokenizer(TextRules.from_json(stored)).cut(["http://a.cn/b"]).to_pylist()
    assert tokens == [["http", ":", "/", "/", "a.cn", "/", "b"]]
