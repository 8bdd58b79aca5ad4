import pytest

import nnlm
from nnlm.errors import NnlmError
from nnlm.settings.corpus import TextSettings
from nnlm.text.rules import TextRules


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "words.txt").write_bytes(text.encode(encoding))
        return str(tmp_path / "words.txt")

    return saved


def entries_of(file):
    return list(TextRules.from_settings(TextSettings(user_dict=file)).user_dict)


@pytest.mark.parametrize(
    ("line", "word", "frequency"),
    [
        *[
            (f"蓝色电池{rest}", "蓝色电池", 900)
            for rest in (" 900", "\t900", "  900 ", "\u3000900")
        ],
        *[(f"蓝色电池 900 {tag}", "蓝色电池", 900) for tag in ("n", "NZ", "Product", "名词")],
        *[(f"蓝色电池{rest}", "蓝色电池", None) for rest in ("", " nz", " NZ", "\tProduct")],
        ("\ufeff\ufeff蓝色电池 0", "蓝色电池", 0),
        ("Python n", "Python", None),
        ("Nova  Max", "Nova Max", None),
        ("Nova Max 20 nz", "Nova Max", 20),
        ("machine learning", "machine learning", None),
        ("维生素 C", "维生素 C", None),
        ("iPhone 15 Pro", "iPhone 15 Pro", None),
        ("iPhone 15\t3", "iPhone 15", 3),
        ("Web 2.0", "Web 2.0", None),
        ("12306", "12306", None),
    ],
)
def test_dictionary_lines(saved, line, word, frequency):
    assert entries_of(saved(f"\r\n{line}\r\n")) == [(word, frequency)]


@pytest.mark.parametrize(
    "line",
    [
        *["电池 9.5", "电池 -1", "电池 1e3", "电池 ９００", "电池 nz 900", "电池 9.5 n"],
        *["电池,900", "电池,900,n", "电池\t9\tn\tmore", "电池 " + "9" * 30, "长" * 2000],
    ],
    ids=lambda line: line[:12],
)
def test_a_line_that_cannot_be_understood_is_reported_by_number(saved, line):
    with pytest.raises(NnlmError, match=r"words\.txt, line 3: cannot understand"):
        entries_of(saved(f"好词\n\n{line}\n"))


def test_terms_stay_whole_and_break_no_word(saved):
    words = saved("*ST星澜\n阿尔法·贝塔\nNova Max\n学生\nＱ版 9000\n你好！世界\n", "gbk")
    tokenizer = nnlm.Tokenizer(user_dict=words)
    expected = {
        "买入*ST星澜和阿尔法·贝塔": "买入 *ST星澜 和 阿尔法·贝塔",
        "大学生用Nova Max和Nova\xa0Max": "大学生 用 Nova▁Max 和 Nova▁Max",
        "SuperNova Max, Nova Maxi, Nova\nMax": "SuperNova Max , Nova Maxi , Nova Max",
        "Q版你好！世界": "Q版 你好！世界",
    }
    assert [" ".join(cut) for cut in tokenizer.cut(list(expected)).to_pylist()] == [
        *expected.values()
    ]
    assert tokenizer.entries_without_effect() == []


def test_entries_without_effect_are_reported(saved):
    tokenizer = nnlm.Tokenizer(user_dict=saved("Nova Max\n蓝色电池\n"), normalize=False)
    assert tokenizer.entries_without_effect() == ["Nova Max"]


def test_stop_words_are_spelled_as_the_text_is(saved):
    stopwords = saved("ＴＨＥ \r\n\r\n的\r\nit’s", "utf-16")
    tokenizer = nnlm.Tokenizer(stopwords=stopwords, lowercase=True)
    assert tokenizer.cut(["It's The 我的书"]).to_pylist() == [["我", "书"]]


def test_traditional_text_and_entries_are_simplified(saved):
    tokenizer = nnlm.Tokenizer(simplify=True, user_dict=saved("藍色電池\n"))
    assert tokenizer.cut(["學生\0喜歡藍色電池"]).to_pylist() == [["学生", "喜欢", "蓝色电池"]]
