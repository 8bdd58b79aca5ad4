import logging
import random

import jieba
import pyarrow as pa
import pytest
import regex

import nnlm
from flows.demo import write_demo_corpus

jieba.setLogLevel(logging.ERROR)
NO_TOKEN = regex.compile(r"[\p{Z}\p{Cc}\p{Cf}]+")
SCRAPS = [
    *"的了在是我有和人这中大为上个国不以到说时要就出会可也你对生能而子那得于着下自之年过发后作里",
    *"丂丄丅丏丒丗丟鿕鿖㐀𠮷〇",
    *"aBcTxZ019.%+#&_-",
    *"，。！“”…—《》é😀 \t\r\n\u3000\xa0\u200b\0",
    *["北京", "大学生", "研究生命", "中华人民共和国", "T恤", "C++", "c#", "AT&T", "3.14%", "1.2.3"],
    *["南京市长江大桥", "杭研", "卡拉OK", "--", "...", "哈哈哈", "结婚的和尚未结婚的"],
]


def jiebas(reference, text):
    return [token for token in reference.lcut(text) if not NO_TOKEN.fullmatch(token)]


def scrambled(draw, scraps, longest=25):
    return "".join(draw.choices(scraps, k=draw.randint(0, longest)))


@pytest.fixture(scope="module")
def exact():
    return nnlm.Tokenizer(normalize=False)


def test_mixed_text_is_cut_as_jieba_cuts_it(exact):
    draw = random.Random(1)
    texts = [scrambled(draw, SCRAPS) for _ in range(6000)]
    assert exact.cut(texts).to_pylist() == [jiebas(jieba, text) for text in texts]


def test_real_text_is_cut_as_jieba_cuts_it(exact, tmp_path):
    write_demo_corpus(tmp_path / "news.txt")
    lines = (tmp_path / "news.txt").read_text("utf-8").splitlines()[::20]
    assert exact.cut(lines).to_pylist() == [jiebas(jieba, line) for line in lines]


@pytest.mark.parametrize("seed", [2, 3])
def test_user_dictionaries_mean_what_they_do_to_jieba(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    solid = [scrap for scrap in SCRAPS if not NO_TOKEN.search(scrap)]
    words = [draw.choice(solid) + scrambled(draw, solid, 2) for _ in range(150)] + ["杭研"]
    endings = ["", "", " 0", " 1", " 900", " 5000000", " n", " 30 nz"]
    entries = [word + draw.choice(endings) for word in words] + ["杭研 0"]
    (tmp_path / "dict.txt").write_text("\n".join(entries), "utf-8")
    monkeypatch.setattr(jieba.finalseg, "Force_Split_Words", set())
    reference = jieba.Tokenizer()
    reference.load_userdict(str(tmp_path / "dict.txt"))

    texts = [scrambled(draw, SCRAPS + words) for _ in range(3000)]
    ours = nnlm.Tokenizer(normalize=False, user_dict=str(tmp_path / "dict.txt")).cut(texts)
    assert ours.to_pylist() == [jiebas(reference, text) for text in texts]
    assert ours.to_pylist() != [jiebas(jieba, text) for text in texts]


def test_a_line_of_a_million_characters_comes_back_whole(exact):
    line = "".join(random.Random(4).choices(SCRAPS[:47], k=1_000_000))
    tokens = exact.cut([line])[0].as_py()
    assert "".join(tokens) == line
    assert tokens[:500] == jieba.lcut(line[:2000])[:500]


@pytest.mark.parametrize(
    "texts",
    [
        ["我爱北京", "", "天安门"],
        pa.array(["跳过", "我爱北京", None, "天安门"])[1:],
        pa.chunked_array([["我爱北京"], [], ["", "天安门"]], pa.large_string()),
    ],
)
def test_lists_and_arrow_arrays_give_an_arrow_list(exact, texts):
    cut = exact.cut(texts)
    assert cut.type == pa.list_(pa.string())
    assert cut.to_pylist() == [["我", "爱", "北京"], [], ["天安门"]]


def test_no_texts_give_no_rows(exact):
    assert exact.cut([]).to_pylist() == []


def test_one_string_is_not_taken_for_its_characters(exact):
    with pytest.raises(TypeError, match="list of texts"):
        exact.cut("我爱北京")


def test_char_tokenizer():
    assert nnlm.Tokenizer(tokenizer="char").cut(["我爱 ab，1"])[0].as_py() == list("我爱ab，1")


def test_whitespace_tokenizer_takes_tokens_as_they_are():
    cut = nnlm.Tokenizer(tokenizer="whitespace").cut([" ＧＤＰ\t涨了。 <unk> </s> a.b "])
    assert cut[0].as_py() == ["ＧＤＰ", "涨了。", "<unk>", "a.b"]


def test_stop_words_go_after_sentences_are_split(tmp_path):
    (tmp_path / "stop.txt").write_text("的\n。\nTHE\n", "utf-8")
    tokenizer = nnlm.Tokenizer(stopwords=str(tmp_path / "stop.txt"), lowercase=True)
    text = "我的书。的。The Book"
    tokens, removed = tokenizer.encode([text])
    assert tokens.values.to_pylist() == tokenizer.cut([text])[0].as_py() == ["我", "书", "book"]
    assert (tokens.sentence_offsets.tolist(), removed) == ([0, 2, 3], 5)


def test_a_misspelt_option_names_the_right_one():
    with pytest.raises(nnlm.NnlmError, match=r"Did you mean text\.normalize"):
        nnlm.Tokenizer(normalise=False)
