import pytest

import nnlm

FAMILY = "👨\u200d👩\u200d👧"


@pytest.fixture(scope="module")
def cut():
    tokenizer = nnlm.Tokenizer()
    return lambda text: " ".join(tokenizer.cut([text])[0].as_py())


@pytest.mark.parametrize(
    "word",
    [
        *["café", "Москва", "한국어", "नमस्ते", "カタカナ", "don't", "O'Neil", "R&D", "snake_case"],
        *["well-known", "COVID-19", "example.com", "U.S.", "e.g.", "Ph.D.", "C++", "T恤"],
        *["3.5%", "1,000,000.50", "8:30", "1990s", "二〇二六", "一○八", "...", "--"],
        *[FAMILY, "🇨🇳", "👍🏽", "❤\ufe0f", "1\ufe0f\u20e3"],
    ],
)
def test_words_stay_whole(cut, word):
    assert cut(word) == word
    assert cut(f"喜欢{word}的") == f"喜欢 {word} 的"


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Dr. Li paid $3.50. He left.", "Dr. Li paid $ 3.50 . He left ."),
        ('"Yes," she said (twice).', '" Yes , " she said ( twice ) .'),
        ("AOL, Inc., et al., etc.", "AOL , Inc. , et al. , etc."),
        ("J. K. Rowling had Plan B. It failed.", "J. K. Rowling had Plan B . It failed ."),
        ("No. 5? No. Never.", "No. 5 ? No . Never ."),
        ("2010-2015, 1,2,3 and the end.Start", "2010 - 2015 , 1 , 2 , 3 and the end . Start"),
        ("the students' 'best' books", "the students ' ' best ' books"),
        ("○一项🇨🇳🇺🇸😀😀", "○ 一项 🇨🇳 🇺🇸 😀 😀"),
    ],
)
def test_punctuation_stands_apart(cut, text, tokens):
    assert cut(text) == tokens


@pytest.mark.parametrize("tokenizer", ["jieba", "char", "whitespace"])
@pytest.mark.parametrize("normalize", [True, False])
def test_blanks_are_never_in_a_token(tokenizer, normalize):
    texts = [f"{blank}a{blank}b{blank}中{blank}" for blank in "\u3000\xa0\t\0\u200b\x1a\u2028"]
    tokens = nnlm.Tokenizer(tokenizer=tokenizer, normalize=normalize).cut(texts).to_pylist()
    assert tokens == [["a", "b", "中"]] * len(texts)


def test_characters_are_what_a_reader_sees():
    tokens = nnlm.Tokenizer(tokenizer="char").cut([f"北京ab{FAMILY}e\u0301"])
    assert tokens.to_pylist() == [["北", "京", "a", "b", FAMILY, "é"]]


def test_tokenized_text_is_taken_as_it_is():
    tokens, _ = nnlm.Tokenizer(tokenizer="whitespace").encode(["甲 <unk> ＡＢ。 </s> <s> 丙"])
    assert tokens.values.to_pylist() == ["甲", "<unk>", "ＡＢ。", "丙"]
    assert tokens.sentence_offsets.tolist() == [0, 4]
