import random

import pytest

from nnlm.corpus.records import NotText, UnreadableFile
from nnlm.corpus.splits import BLOCK_BYTES
from nnlm.errors import NnlmError
from nnlm.settings.corpus import InputSettings
from nnlm.store.encodings import read_lines
from nnlm.store.location import Location
from tests.nnlm.corpus.samples import TRADITIONAL, as_text, lines_of, read, save

LINES = lines_of(60, words=TRADITIONAL)
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gbk", "big5"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_way_of_saving_reads_alike(tmp_path, encoding, newline):
    file = save(tmp_path / "a.txt", newline.join(LINES).encode(encoding))
    assert read(file) == (LINES, list(range(1, 61)), [])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_byte_order_mark(tmp_path, encoding):
    lines = [f"Line {number}: {line}" for number, line in enumerate(LINES)]
    assert read(save(tmp_path / "a.txt", as_text(lines).encode(encoding))).texts == lines


def test_big5_as_windows_saves_it(tmp_path):
    lines = ["五€～", *LINES]
    assert read(save(tmp_path / "a.txt", as_text(lines).encode("cp950"))).texts == lines


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("我们喜欢学习", "gbk"),
        ("我們喜歡學習", "big5"),
        ("𠮷祥的学生喜欢北京", "gb18030"),
        ("今天天气很好。" * 200, "gbk"),
        ("好", "utf-8"),
        ("好", "utf-16"),
        ("He said “yes” in 北京.", "gbk"),
        ("one NUL\0in a line of plain English", "utf-8"),
        ("写着 <meta charset=gbk> 的网页", "utf-8"),
    ],
)
def test_short_files(tmp_path, text, encoding):
    assert read(save(tmp_path / "a.txt", text.encode(encoding)), markup="keep").texts == [text]


@pytest.mark.parametrize("split_bytes", [1 << 30, 400_000])
def test_the_encoding_is_found_after_much_ascii(tmp_path, split_bytes):
    lines = ["x" * 999] * (BLOCK_BYTES // 700) + lines_of(30)
    file = save(tmp_path / "a.txt", as_text(lines).encode("gbk"))
    assert read(file, split_bytes=split_bytes).texts == lines


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_few_words_among_addresses_and_numbers(tmp_path, encoding):
    address = "2023-01-09 08:30,https://example.com/" + "a1b2c3/" * 20
    lines = [f"{number},{address},{line[:5]}" for number, line in enumerate(LINES)]
    file = save(tmp_path / "a.txt", as_text(lines).encode(encoding))
    assert read(file, columns="all").texts == lines


@pytest.mark.parametrize("count", [3, 60])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk", "big5"])
def test_a_last_character_cut_in_half_costs_its_line(tmp_path, encoding, count):
    file = save(tmp_path / "a.txt", "\n".join(LINES[:count]).encode(encoding)[:-1])
    texts, _, rejects = read(file)
    assert (texts, rejects) == (LINES[: count - 1], [(count, "bad encoding")])


@pytest.mark.parametrize(
    "lines", [LINES, LINES[:2], ["It's plain.", "So is this.", "A café. " * 9]]
)
def test_a_stray_byte_anywhere_in_utf8_costs_its_line(tmp_path, lines):
    data, draw = as_text(lines).encode(), random.Random(1)
    for _ in range(100):
        at = draw.randrange(len(data))
        stray = bytes([draw.choice([0x80, 0xB0, 0xE4, 0xFF])])
        texts, _, rejects = read(save(tmp_path / "a.txt", data[:at] + stray + data[at:]))
        line = data[:at].count(b"\n")
        assert (texts, rejects) == (lines[:line] + lines[line + 1 :], [(line + 1, "bad encoding")])


@pytest.mark.parametrize("encoding", ["gbk", "big5"])
def test_a_stray_byte_in_a_chinese_encoding_garbles_nothing(tmp_path, encoding):
    data, draw = as_text(LINES * 3).encode(encoding), random.Random(2)
    for at in draw.sample(range(len(data)), 100):
        file = save(tmp_path / "a.txt", data[:at] + b"\xff" + data[at:])
        expected = LINES * 3
        del expected[data[:at].count(b"\n")]
        assert read(file, encoding=encoding).texts == expected
        texts, _, rejects = read(file)
        assert texts == expected or not texts
        assert len(texts) + len(rejects) == len(LINES) * 3


@pytest.mark.parametrize(
    "data",
    [
        ("他說：「一二三，大人。」\n" * 50).encode("big5").replace(b"\n", b"\x81\x40\n"),
        ("한국어 텍스트입니다. 오늘은 날씨가 좋습니다.\n" * 50).encode("euc_kr"),
        ("Москва столица России. Это большой город.\n" * 50).encode("cp1251"),
    ],
)
def test_text_in_another_encoding_is_set_aside(tmp_path, data):
    texts, _, rejects = read(save(tmp_path / "a.txt", data))
    assert (texts, rejects) == ([], [(line, "bad encoding") for line in range(1, 51)])


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("오늘은 날씨가 좋아서 친구와 함께 공원에 갔습니다.", "euc_kr"),
        ("今日は天気がいいので、友達と一緒に公園へ行きました。", "euc_jp"),
    ],
)
def test_a_short_korean_or_japanese_file_is_not_taken_for_chinese(tmp_path, line, encoding):
    file = save(tmp_path / "a.txt", line.encode(encoding))
    assert read(file) == ([], [], [(1, "bad encoding")])
    assert read(file, encoding=encoding).texts == [line]


@pytest.mark.parametrize("line", ["They don’t.", "The café is open, and it’s full.", "It cost £5."])
def test_western_text_from_windows(tmp_path, line):
    lines = ["It’s here.", "Plain.", line]
    assert read(save(tmp_path / "a.txt", as_text(lines).encode("cp1252"))).texts == lines


@pytest.mark.parametrize("split_bytes", [1 << 30, 700])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_wins_over_the_setting(tmp_path, encoding, split_bytes):
    file = save(tmp_path / "a.txt", as_text(LINES).encode(encoding))
    assert read(file, encoding="gb18030", split_bytes=split_bytes).texts == LINES


@pytest.mark.parametrize("encoding", ["gbk", "big5"])
@pytest.mark.parametrize("filler", ["\u3000" * 24, "var x = 1; " * 3000], ids=["spaces", "script"])
def test_padding_does_not_hide_the_encoding(tmp_path, filler, encoding):
    lines = [f"{line[:4]}{filler}{number}" for number, line in enumerate(LINES[:16])] + LINES
    assert read(save(tmp_path / "a.txt", as_text(lines).encode(encoding))).texts == lines


def test_binary_data_is_damage_only_where_the_name_promised_text(tmp_path):
    data = random.Random(0).randbytes(9000)
    with pytest.raises(NotText):
        read(save(tmp_path / "blob", data))
    with pytest.raises(UnreadableFile):
        read(save(tmp_path / "blob.txt", data))


def test_a_named_encoding(tmp_path):
    assert InputSettings(encoding="GB2312").encoding == "gb18030"
    for name in ("gbq", "hex", ""):
        with pytest.raises(NnlmError, match="not an encoding"):
            InputSettings.checked({"encoding": name})
    with pytest.raises(UnreadableFile, match=r"does not fit input\.encoding"):
        read(save(tmp_path / "a.txt", "no byte-order mark"), encoding="utf-16")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_small_files_are_read_as_tolerantly(tmp_path, encoding):
    file = save(tmp_path / "words", "\r\n".join(TRADITIONAL.split()).encode(encoding))
    assert read_lines(Location.parse(file)) == TRADITIONAL.split()


@pytest.mark.parametrize("before", ["我们\n今天\n", "a\nb\n"])
def test_damage_in_a_small_file_is_named_by_line(tmp_path, before):
    file = save(tmp_path / "words", before.encode() + b"\xff" + "北京\n".encode())
    with pytest.raises(NnlmError, match="words, line 3"):
        read_lines(Location.parse(file))


@pytest.mark.parametrize(("word", "encoding"), [("宝玉", "gbk"), ("郭靖", "big5")])
def test_a_list_too_short_to_tell_is_refused_and_not_garbled(tmp_path, word, encoding):
    file = save(tmp_path / "words", f"{word}\r\n".encode(encoding))
    with pytest.raises(NnlmError, match=r"words.* UTF-8"):
        read_lines(Location.parse(file))
