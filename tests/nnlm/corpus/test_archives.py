import gzip
import io
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nnlm.corpus.serial import SerialReader
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from tests.nnlm.corpus.samples import (
    COMPRESSORS,
    as_json_lines,
    as_tar,
    as_text,
    as_zip,
    lines_of,
    save,
)

LINES = lines_of(3000)
PACKERS = {
    "a.zip": as_zip,
    "a.tar": as_tar,
    "a.TGZ": lambda files: gzip.compress(as_tar(files)),
    **{
        f"a.tar{end}": lambda files, pack=pack: pack(as_tar(files))
        for end, pack in COMPRESSORS.items()
    },
}


def read_all(file, **settings):
    """The texts of each file, and the reasons for skipping others."""
    reader = SerialReader(
        Settings.from_keys({f"input.{k}": v for k, v in settings.items()}).by_key()
    )
    texts = {
        batch.source.removeprefix(f"{file}/"): [text.strip() for text in batch.texts.to_pylist()]
        for listed in reader.files(str(file))
        for batch in reader.read(listed)
    }
    reader.finish()
    return texts, {name.removeprefix(f"{file}/"): why for name, why in reader.tally.skipped.items()}


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_read_like_a_folder(tmp_path, name):
    pq.write_table(pa.table({"text": LINES[:3]}), table := io.BytesIO())
    files = {
        "./语料/a.txt": as_text(LINES).encode("gbk"),
        "b.jsonl.gz": gzip.compress(as_json_lines(LINES[:3]).encode()),
        "c.parquet": table.getvalue(),
        "d.zip": as_zip({"e.txt": b"inner"}),
        "README.md": b"about",
        "__MACOSX/a.txt": b"fork",
        "blob": bytes(range(256)) * 9,
    }
    texts, skipped = read_all(save(tmp_path / name, PACKERS[name](files)))
    assert texts == {
        "语料/a.txt": LINES,
        "b.jsonl.gz": LINES[:3],
        "c.parquet": LINES[:3],
        "d.zip/e.txt": ["inner"],
    }
    assert set(skipped) == {"README.md", "__MACOSX/a.txt", "blob"}


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_a_name_is_never_a_path(tmp_path, monkeypatch, name):
    file = save(
        tmp_path / "in" / name, PACKERS[name]({"../up.txt": b"up", f"{tmp_path}/x.txt": b"x"})
    )
    monkeypatch.chdir(file.parent)
    assert sorted(read_all(file)[0].values()) == [["up"], ["x"]]
    assert set(tmp_path.rglob("*")) == {file.parent, file}


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    link = tarfile.TarInfo("link.txt")
    link.type, link.linkname = tarfile.SYMTYPE, str(save(tmp_path / "outside.txt", "outside"))
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(link)
    assert read_all(tmp_path / "a.tar") == ({}, {"link.txt": "a link or a special file"})


def test_names_from_chinese_windows(tmp_path):
    name = "新闻语料/今天的报道.txt".encode("gbk")
    data = as_zip({"x" * len(name): b"text"}).replace(b"x" * len(name), name)
    assert read_all(save(tmp_path / "a.zip", data))[0] == {name.decode("gbk"): ["text"]}


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_that_breaks_off_anywhere_fails_and_is_named(tmp_path, name):
    files = {f"{number}.txt": as_text(LINES[number::4]).encode() for number in range(4)}
    data, member = PACKERS[name](files), -(-len(files["0.txt"]) // 512) * 512 + 512
    ends = [
        len(data) // 5,
        len(data) * 4 // 5,
        *([member, member + 100] if name == "a.tar" else [len(data) - 3]),
    ]
    for end in ends:
        with pytest.raises(NnlmError, match=rf"(?s)truncated.*{name}.*input\.allow_truncated=true"):
            read_all(save(tmp_path / name, data[:end]))


def test_what_is_left_may_be_accepted(tmp_path):
    data = gzip.compress(as_tar({"a.txt": b"whole", "b.txt": as_text(LINES).encode()}))
    texts, _ = read_all(save(tmp_path / "a.tgz", data[: len(data) // 2]), allow_truncated=True)
    assert texts["a.txt"] == ["whole"]
    assert len(texts["b.txt"]) > 500 and texts["b.txt"] == LINES[: len(texts["b.txt"])]


def test_a_damaged_archive_fails(tmp_path):
    tar = bytearray(as_tar({"a.txt": b"a", "b.txt": b"b"}))
    packed = bytearray(gzip.compress(tar))
    tar[1030] ^= 1  # In the second header.
    packed[-6] ^= 1
    stored = as_zip({"a.txt": b"some text"}, zipfile.ZIP_STORED).replace(b"some", b"same")
    for name, data in {"a.tar": tar, "a.tgz": packed, "a.zip": stored, "b.zip": b"<html>"}.items():
        with pytest.raises(NnlmError, match=f"{name}.*(damaged|valid|not a zip)"):
            read_all(save(tmp_path / name, bytes(data)))


def test_bombs_and_deep_nesting_are_refused(tmp_path):
    megabyte = (b"a" * 1023 + b"\n") * 1024
    bomb = as_zip(dict.fromkeys(map(str, range(9)), b"a" * (30 << 20)))
    packed = dict.fromkeys((f"{n}.gz" for n in range(9)), gzip.compress(megabyte) * 30)
    for name, data in {
        "a.zip": bomb,
        "b.xlsx": bomb,
        "c.zip": as_zip(packed),
    }.items():
        reader = SerialReader(Settings().by_key())
        with pytest.raises(NnlmError, match=f"{name} expands to over"):
            for _ in reader.read(*reader.files(str(save(tmp_path / name, data)))):
                assert name == "c.zip"  # Only there do the listed sizes not tell.
    data = b"text"
    for depth in range(4):
        data = as_zip({"a.zip" if depth else "a.txt": data})
    with pytest.raises(NnlmError, match="lies in 3 archives"):
        read_all(save(tmp_path / "deep.zip", data))


def test_a_stream_is_read_as_a_file_is():
    stream = io.BytesIO("一\r\n\r\n<b>二</b>".encode("utf-16"))
    (batch,) = SerialReader(Settings().by_key()).read_stream(stream, "-")
    assert (batch.texts.to_pylist(), batch.lines.tolist()) == (["一\n", "\n", "二\n"], [1, 2, 3])


def test_an_unreadable_file_counts_against_the_budget_as_in_a_run(tmp_path):
    save(tmp_path / "a.txt", as_text(LINES))
    save(tmp_path / "sizes.csv", "name,size\na,1\n")
    assert list(read_all(tmp_path)[0]) == ["a.txt"]
    with pytest.raises(NnlmError, match=r"sizes\.csv.*missing field"):
        read_all(tmp_path, error_budget=0.0)
