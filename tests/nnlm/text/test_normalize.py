import os
import random
import subprocess
import sys
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
import regex

import nnlm
from nnlm.text.normalize import normalize_words

SCRAPS = [
    *"的北京大学生〇○二aeZI09１２Ａｚ．％’'\"”.,:%-&_。！？!?《》()é\u0301\u0323한\u1112\u1161かカー",
    *" \n\t\0\u3000\u200b\u200c\u200d\xad\ufeff\ufe0f👨🏽🇨𠮷\uf900\U0010ffff",
    *["Dr.", "U.S.", "etc. ", "The ", "1,000", "Nova Max", "*ST"],
]


def scrambled(seed, count):
    draw = random.Random(seed)
    return ["".join(draw.choices(SCRAPS, k=draw.randint(0, 12))) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("ＧＤＰ１２．５％", "GDP12.5%"),
        ("，。！？：；（）“”‘’…—．％", "，。！？：；（）“”‘’…—．％"),
        ("cafe\u0301’s don’t ‘so’", "café's don't ‘so’"),
        ("soft\xadware\ufeff\u202a", "software"),
        ("\uf900 x² ① ½", "\u8c48 x² ① ½"),
    ],
)
def test_spellings(text, normal):
    assert normalize_words([text]) == [normal]


def test_normal_text_is_stable_and_the_same_for_equivalent_spellings():
    texts = scrambled(1, 20_000)
    normal = normalize_words(texts)
    assert all(unicodedata.is_normalized("NFC", text) for text in normal)
    assert normalize_words(normal) == normal
    assert normalize_words([unicodedata.normalize("NFD", text) for text in texts]) == normal


def test_tokens_spell_the_normal_text_whatever_else_is_in_the_batch():
    texts, tokenizer = scrambled(2, 20_000), nnlm.Tokenizer()
    cuts, unseen = tokenizer.cut(texts).to_pylist(), regex.compile(r"[\p{Z}\p{Cc}\p{Cf}]")
    spelled = [unseen.sub("", "".join(tokens)) for tokens in cuts]
    assert spelled == [unseen.sub("", text) for text in normalize_words(texts)]
    edges = [char for tokens in cuts for token in tokens for char in (token[0], token[-1])]
    assert not unseen.search("".join(edges))
    assert [tokenizer.cut([text])[0].as_py() for text in texts[:1000]] == cuts[:1000]


@pytest.mark.slow
def test_arbitrary_bytes_make_no_kernel_read_out_of_bounds(tmp_path):
    (tmp_path / "words.txt").write_text("Nova Max\n*ST\n北京大\n的北 0\n", encoding="utf-8")
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, __file__, tmp_path / "words.txt"]
    done = subprocess.run(command, env=os.environ | checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def cut_arbitrary_bytes(user_dict):
    draw = random.Random(3)
    for settings in ({}, {"normalize": False}, {"tokenizer": "char"}, {"tokenizer": "whitespace"}):
        tokenizer = nnlm.Tokenizer(user_dict=user_dict, **settings)
        for seed in range(1500):
            texts = [
                draw.choice([text, text[:-1], text[1:] + draw.randbytes(3), draw.randbytes(9)])
                for text in map(str.encode, scrambled(seed, draw.randint(1, 4)))
            ]
            tokens, _ = tokenizer.encode(pa.array(texts, pa.large_binary()).view(pa.large_string()))
            assert len(tokens.record_offsets) == len(texts) + 1
            assert tokens.sentence_offsets[-1] == len(tokens.values)
            assert (np.diff(tokens.sentence_offsets) > 0).all()


if __name__ == "__main__":
    cut_arbitrary_bytes(sys.argv[1])
