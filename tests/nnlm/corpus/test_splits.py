"""Seeded properties of the readers, and their limits."""

import gzip
import json
import random
import tracemalloc
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nnlm.corpus import limits, splits
from nnlm.corpus.records import UnreadableFile
from nnlm.errors import NnlmError
from tests.nnlm.corpus.samples import (
    COMPRESSORS,
    as_csv,
    as_json_lines,
    as_text,
    lines_of,
    read,
    save,
)

WRITERS = {
    "a.txt": as_text,
    "a.jsonl": lambda lines: as_json_lines(lines, ensure_ascii=False),
    "a.csv": as_csv,
    "a.json": lambda lines: json.dumps(
        [{"n": -1.5e3, "ok": False, "text": line, "e": "\x01"} for line in lines],
        ensure_ascii=False,
        indent=len(lines) % 2 or None,
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
def test_any_splits_and_blocks_give_the_same_records(tmp_path, monkeypatch, name, encoding):
    for seed in range(12):
        draw = random.Random(seed)
        lines = [draw.choice([line, line, "", "上𠮷", "abc"]) for line in lines_of(30 + seed, seed)]
        text = "".join(
            char if char != "\n" else draw.choice(["\n", "\r\n", "\r\n", "\r "])
            for char in WRITERS[name](lines).replace("\r\n", "\n")
        )
        data = bytearray(text[: len(text) - seed % 2].encode(encoding))
        if seed % 3 == 0 and encoding != "utf-16":
            data.insert(draw.randrange(len(data) // 2, len(data)), 0xFF)
        file = save(tmp_path / name, bytes(data))
        whole = read(file, encoding=encoding)
        assert len(whole.texts) >= 10
        for split_bytes in (draw.randint(7, 40), draw.randint(40, len(data))):
            with monkeypatch.context() as patch:
                patch.setattr(splits, "BLOCK_BYTES", draw.choice([1, 3, 50, 1000]))
                assert read(file, split_bytes=split_bytes, encoding=encoding) == whole
            assert read(file, split_bytes=split_bytes) == read(file)


@pytest.mark.parametrize("name", [*WRITERS, "a.parquet", *(f"a.txt{end}" for end in COMPRESSORS)])
def test_arbitrary_damage_gives_valid_text_or_a_refusal(tmp_path, name):
    file, lines, draw = tmp_path / name, lines_of(15), random.Random(name)
    if name in WRITERS:
        save(file, WRITERS[name](lines))
    elif file.suffix in COMPRESSORS:
        save(file, COMPRESSORS[file.suffix](as_text(lines).encode()))
    else:
        pq.write_table(pa.table({"text": lines}), file)
    sound = file.read_bytes()
    for _ in range(150):
        data = bytearray(sound)
        for _ in range(draw.choice([1, 3, 30])):
            at = draw.randrange(len(data))
            data[at : at + draw.randrange(3)] = draw.choice([draw.randbytes(2), b'"', b"\n", b"["])
        with suppress(UnreadableFile):
            texts, numbers, _ = read(save(file, bytes(data)))
            assert len(texts) == len(numbers) and numbers == sorted(numbers)


@pytest.mark.parametrize("name", WRITERS)
def test_a_whole_novel_in_one_record_is_ordinary(tmp_path, name):
    novel = "".join(lines_of(500)) * 100
    assert read(save(tmp_path / name, WRITERS[name]([novel, "完"]))).texts == [novel, "完"]


@pytest.mark.parametrize(
    ("name", "head", "filler", "message"),
    [
        ("line.txt.gz", b"", b"a", "record of over 64 MB"),
        ("string.json.gz", b'[{"text": "', b"a", "record of over 64 MB"),
        ("lines.txt.gz", b"", b"a" * 1023 + b"\n", "expands to over 256 MB"),
    ],
    ids=["line", "string", "lines"],
)
def test_a_small_file_that_expands_to_gigabytes_is_refused(tmp_path, name, head, filler, message):
    megabyte = gzip.compress(filler * ((1 << 20) // len(filler)))
    file = save(tmp_path / name, gzip.compress(head) + megabyte * 4000)
    tracemalloc.start()
    try:
        with pytest.raises(NnlmError, match=message):
            read(file)
        assert tracemalloc.get_traced_memory()[1] < 6 * limits.MAX_RECORD_BYTES
    finally:
        tracemalloc.stop()


def test_parquet_that_repeats_a_long_text_is_refused(tmp_path):
    column = pa.DictionaryArray.from_arrays(pa.array([0] * 50_000, pa.int32()), ["a" * 500_000])
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet")
    with pytest.raises(NnlmError, match="expands to over"):
        read(tmp_path / "a.parquet")
