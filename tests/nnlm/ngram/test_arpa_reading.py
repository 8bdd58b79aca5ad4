import gzip
import math
import random
import re

import pytest

import nnlm
from tests import references

WORDS = ["我", "爱", "北京", "上海", "北", "京", "3", "-1.5", "a\\b", "\\end\\", "<unk>"]
MODEL = references.random_arpa(0, WORDS, 4)
TEXT = references.arpa_text(MODEL)
SENTENCES = [random.Random(n).choices([*WORDS, "unheard"], k=1 + n % 7) for n in range(60)]
SENTENCES += [list(ngram) for ngram in MODEL if not {"<s>", "</s>"} & set(ngram)]


def expected_score(entries, sentence):
    marked = ["<s>", *(word if (word,) in entries else "<unk>" for word in sentence), "</s>"]
    ngrams = [tuple(marked[max(end - 4, 0) : end]) for end in range(2, len(marked) + 1)]
    return sum(math.log10(references.arpa_probability(entries, ngram)) for ngram in ngrams)


def load(tmp_path, content, name="model.arpa"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return nnlm.load(tmp_path / name)


def in_exponents(text):
    return re.sub(r"(?m)^-\d+\.\d+(?=\t)", lambda number: f"{float(number[0]):.9E}", text)


IMPOSSIBLE = {
    ("<s>", "<s>"): (-0.5, -0.1),
    ("</s>", "<s>"): (0, 0.3),
    ("</s>", "<s>", "我"): (-1, 0),
}
DIALECTS = {
    "tabs": TEXT,
    "blanks, with the unknown word in capitals": TEXT.replace("\t", " ").replace("<unk>", "<UNK>"),
    "a preamble and a padded header": "Made by hand.\n\n" + re.sub(r"(\d)=", r" \1=   ", TEXT),
    "n-grams across sentences": references.arpa_text(MODEL | IMPOSSIBLE),
    "a weight on every line": references.arpa_text({g: (p, b or 0) for g, (p, b) in MODEL.items()}),
    "exponents and infinity": in_exponents(TEXT).replace("-99\t", "-inf\t"),
    "no blank lines or last newline": TEXT.replace("\n\n", "\n").strip(),
    "an empty order": TEXT.replace("\n\n\\1-", "\nngram 5=0\n\n\\1-"),
    "saved on Windows": TEXT.replace("\n", " \r\n").encode("utf-8-sig"),
    "GBK": TEXT.encode("gbk"),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_tools_file_scores_as_its_numbers_say(tmp_path, dialect):
    assert any(ngram[1:] not in MODEL for ngram in MODEL if len(ngram) > 2)
    assert any((backoff or 0) > 0 for _, backoff in MODEL.values())
    model = load(tmp_path, DIALECTS[dialect], "lm.gz" if dialect == "gzip" else "model.arpa")
    expected = pytest.approx([expected_score(MODEL, words) for words in SENTENCES], abs=1e-4)
    assert model.score_each(SENTENCES)["log10_prob"].to_pylist() == expected


def test_a_file_without_an_unknown_word_gives_it_no_chance_to_speak_of(tmp_path):
    entries = references.random_arpa(1, WORDS[:-1], 1)
    model = load(tmp_path, references.arpa_text(entries))
    assert model.score_tokens("unheard")[0] == ("unheard", pytest.approx(-100))


def test_raw_chinese_is_cut_into_the_files_words_and_spaced_text_is_not(tmp_path):
    model = load(tmp_path, TEXT)
    assert model.tokenize("我爱北京上海") == ["我", "爱", "北京", "上海"]
    assert model.tokenize("我爱 北 京") == ["我爱", "北", "京"]
    score = model.score("我爱北京。")["log10_prob"]
    assert score == pytest.approx(expected_score(MODEL, ["我", "爱", "北京"]), abs=1e-4)
    assert sum(probability for _, probability in model.predict("我爱", k=None)) == pytest.approx(1)
    with pytest.raises(nnlm.NnlmError, match="only the model `arpa`"):
        model.score("我", "ngram")


SMALL = """\\data\\
ngram 1=4
ngram 2=2
ngram 3=1

\\1-grams:
-99\t<s>\t-0.1
-0.5\t</s>
-0.5\ta\t-0.1
-0.5\tb

\\2-grams:
-0.2\t<s> a\t-0.1
-0.3\ta b

\\3-grams:
-0.1\t<s> a b

\\end\\
"""


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("-0.3\ta b", "-0.3\ta", "line 14: '-0.3.ta' is not a number, 2 words"),
        ("-0.3\ta b", "-0.3\ta b a", "line 14: .* is not a number"),
        ("-0.3\ta b", "nan\ta b", "line 14: .* is not a number"),
        ("-0.3\ta b", "-0,3\ta b", "line 14: .* is not a number"),
        ("-0.3\ta b", "0.3\ta b", "line 14: a probability above 1"),
        ("-0.3\ta b", "-0.3\ta c", "line 14: a word is not in the 1-grams"),
        ("-0.3\ta b", "-0.3\t<s> a", "line 14: line 13 has '<s> a' too"),
        ("<s> a b", "b a b", "line 17: its context 'b a' is not in the 2-grams"),
        ("-0.5\tb", "-0.5\ta", "line 10: a repeated word"),
        ("-0.5\t</s>", "-0.5\tc", "line 12: the 1-grams end without </s>"),
        ("ngram 2=2", "ngram 2=1", "line 14: the header lists only 1"),
        ("ngram 2=2", "ngram 2=99999999999999", "line 16: the section ends after 2 of 99,"),
        ("ngram 2=2\n", "", "line 3: orders must rise"),
        ("\\2-grams:", "\\3-grams:", "line 12: expected .2-grams:"),
        ("-0.1\t<s> a b\n\n\\end\\\n", "", "line 17: the file breaks off after 0 of 1 3-grams"),
        ("\\end\\\n", "", "line 19: expected .end., but the file breaks off"),
        ("\\data\\", "iARPA\n\\data\\", "line 1: this is iARPA"),
        (SMALL, "some text", "is no ARPA file"),
        (SMALL, "", "is no ARPA file"),
        (SMALL, "mmap lm http\n\0\0\0\1\0\0\0\0\0\2\3\4\5\0\0\0\0", "is no ARPA file"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, good, bad, message):
    with pytest.raises(nnlm.NnlmError, match=f"model.arpa,? {message}"):
        load(tmp_path, SMALL.replace(good, bad))


def test_a_download_that_broke_off_is_refused(tmp_path):
    with pytest.raises(nnlm.NnlmError, match=r"line \d+: "):
        load(tmp_path, gzip.compress(TEXT.encode())[:-500], "model.arpa.gz")
