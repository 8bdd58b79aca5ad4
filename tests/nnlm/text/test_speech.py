import random

import pytest

from nnlm import Tokenizer
from nnlm.text.speech import spoken

CHINESE = {
    "10个，15个，110个，1005个，10010个": "十个，十五个，一百一十个，一千零五个，一万零一十个",
    "共1,234,567人和100000001元": "共一百二十三万四千五百六十七人和一亿零一元",
    "2个人在2月2日第2次花了2000元和2万元": "两个人在二月二日第二次花了两千元和两万元",
    "2023年05月1日，历时30年，1500人": "二零二三年五月一日，历时三十年，一千五百人",
    "２０２３ 年，2019-2023年": "二零二三 年，二零一九到二零二三年",
    "于2023-05-01的8:05和14:30": "于二零二三年五月一日的八点零五分和十四点三十分",
    "涨3.5%，跌-0.08%": "涨百分之三点五，跌负百分之零点零八",
    "约10-20%和1/3": "约百分之十到二十和三分之一",
    "气温-5℃，跑5km": "气温零下五摄氏度，跑五公里",
    "重2.5kg，120km/h": "重二点五千克，一百二十公里每小时",
    "售价¥99或$3.5亿": "售价九十九元或三点五亿美元",
    "以3:2和21-15获胜，用3-5天": "以三比二和二十一比十五获胜，用三到五天",
    "拨打110或13812345678": "拨打幺幺零或幺三八幺二三四五六七八",
    "5G和GPT-4，G102次，007号，1.2.3版": "五G和GPT四，G一零二次，零零七号，一点二点三版",
    "5月1日-3日": "五月一日到三日",
}
ENGLISH = {
    "On May 3, 1999, 1,250 people came.": "On May third nineteen ninety nine one thousand two "
    "hundred fifty people came",
    "From $1.50 to -$2.01.": "From one dollar fifty cents to minus two dollars one cent",
    "It costs $4.50, or 12.5% of $3 million.": "It costs four dollars fifty cents or twelve point "
    "five percent of three million dollars",
    "The 21st ran 1 km in the 1980s at 8:05.": "The twenty first ran one kilometer in the nineteen "
    "eighties at eight oh five",
}


@pytest.mark.parametrize(("written", "said"), CHINESE.items())
def test_chinese_is_read_aloud(written, said):
    assert spoken(written) == said


@pytest.mark.parametrize(("written", "said"), ENGLISH.items())
def test_english_is_read_aloud(written, said):
    assert Tokenizer(speech=True).cut([written]).to_pylist() == [said.split()]


@pytest.mark.parametrize("language", ["的", "the "])
def test_no_digit_is_left_whatever_stands_around_it(language):
    draw = random.Random(0)
    for _ in range(3000):
        line = language + "".join(draw.choices("00112259.,:/-~%$ 年万m℃A−", k=draw.randint(1, 14)))
        assert not any(map(str.isdigit, spoken(line))), line
    assert not any(map(str.isdigit, spoken(f"{language}{'7' * 5000}-{'8' * 5000}")))


def test_punctuation_ends_sentences_and_then_goes():
    (tokens,) = Tokenizer(speech=True).cut_batches(["“好，走吧！”他说：don't。……", "——"])
    assert tokens.values.to_pylist() == ["好", "走", "吧", "他", "说", "don't"]
    assert (tokens.sentence_offsets.tolist(), tokens.record_offsets.tolist()) == (
        [0, 3, 6],
        [0, 2, 2],
    )


WORDS = [
    "研究",
    "研究生",
    "生命",
    "命",
    "起源",
    "量子纠缠态",
    "人",
    "民",
    "三",
    "HELLO",
    "G",
    "P",
    "U",
]
WORDS += ["<NOISE>", "卡拉OK", "𠮷野家"]
LEXICONS = {
    "lexicon.txt": "!SIL sil\n<UNK> spn\n" + "".join(f"{w} a b\n{w}\t0.5 c\n" for w in WORDS),
    "words.txt": "".join(
        f"{word} {number}\r\n"
        for number, word in enumerate(["<eps>", "!SIL", "<UNK>", *WORDS, "#0", "<s>", "</s>"])
    ),
    "cmudict": ";;; A comment\n<UNK>  spn\n" + "".join(f"{w}  a\n{w}(2)  b\n" for w in WORDS),
}


@pytest.mark.parametrize("name", LEXICONS)
def test_text_is_cut_into_the_lexicons_words(tmp_path, name):
    (tmp_path / name).write_text(LEXICONS[name], "utf-8-sig")
    tokenizer = Tokenizer(lexicon=str(tmp_path / name), speech=True)
    assert (tokenizer.rules.words, tokenizer.rules.unknown_word) == (WORDS, "<UNK>")
    texts = ["研究生命起源，量子纠缠态。", "人民<NOISE>3卡拉OK𠮷野家", "Hello gpu，cpu <UNK>人大"]
    expected = [
        ["研究", "生命", "起源", "量子纠缠态"],
        ["人", "民", "<NOISE>", "三", "卡拉OK", "𠮷野家"],
        ["HELLO", "G", "P", "U", "cpu", "<unk>", "人", "大"],
    ]
    assert tokenizer.cut(texts).to_pylist() == expected
    assert tokenizer.encode(texts)[0].values.to_pylist() == [w for words in expected for w in words]
    assert tokenizer.cut(["", "。"]).to_pylist() == [[], []]


def test_tokenized_text_keeps_its_cuts_where_the_lexicon_allows(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(WORDS), "utf-8")
    tokenizer = Tokenizer(lexicon=str(tmp_path / "words.txt"), tokenizer="whitespace")
    cut = tokenizer.cut(["<s> 研究生 命 人民起源 ， </s>"]).to_pylist()
    assert cut == [["研究生", "命", "人", "民", "起源", "，"]]
