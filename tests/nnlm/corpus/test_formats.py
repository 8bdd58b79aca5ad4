import csv
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nnlm.corpus.records import UnreadableFile
from tests.nnlm.corpus.samples import (
    COMPRESSORS,
    as_csv,
    as_json_lines,
    as_text,
    lines_of,
    read,
    save,
)

AWKWARD = ['他说"好", 走了; 对|吗', "两\n行\t文字", "a\u2028b\x85c \\ {[", *lines_of(20)]
RECORDS = [{"text": text, "tags": [{"text": 1}]} for text in AWKWARD]
SAVED = {
    "a.jsonl": as_json_lines(AWKWARD, ensure_ascii=False),
    "escaped.NDJSON": as_json_lines(AWKWARD),
    "blank-lines.jl": as_json_lines(AWKWARD).replace("\n", "\n \n") + "\x1a",
    "lines.json": as_json_lines(AWKWARD),
    "array.json": json.dumps(RECORDS, ensure_ascii=False),
    "pretty.json": json.dumps(RECORDS, ensure_ascii=False, indent=2),
    "stream.json": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "a.csv": as_csv(AWKWARD),
    "semicolons.CSV": as_csv(AWKWARD, delimiter=";"),
    "bars.csv": as_csv(AWKWARD, delimiter="|", quoting=csv.QUOTE_ALL),
    "title.csv": "sep=,\nExport, 2024\n,,\n\n" + as_csv(AWKWARD) + ",,\n\n",
    "header.csv": as_csv(AWKWARD).replace("id,text,note", '"row\nid", Text ,note'),
    "joined.csv": as_csv(AWKWARD[:5]) + "\ufeff" + as_csv(AWKWARD[5:]),
    "a.tsv": as_csv(AWKWARD, delimiter="\t"),
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("name", SAVED)
def test_structured_files(tmp_path, name, encoding):
    texts, _, rejects = read(save(tmp_path / name, SAVED[name].encode(encoding)))
    assert (texts, rejects) == (AWKWARD, [])


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_files_of_several_members(tmp_path, extension):
    compress, data = COMPRESSORS[extension], SAVED["a.csv"].encode("gb18030")
    file = save(tmp_path / f"a.csv{extension.upper()}", compress(data[:99]) + compress(data[99:]))
    assert read(file).texts == AWKWARD


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_half_a_compressed_file_gives_its_whole_lines(tmp_path, extension):
    lines = lines_of(30_000 if extension == ".bz2" else 5000)
    data = COMPRESSORS[extension](as_text(lines).encode())
    texts, _, rejects = read(save(tmp_path / f"a.txt{extension}", data[: len(data) * 2 // 3]))
    assert texts and texts == lines[: len(texts)]
    assert rejects == [(len(texts) + 1, "truncated file")]


@pytest.mark.parametrize("name", ["a.jsonl", "pretty.json", "array.json", "a.csv"])
def test_no_cut_gives_part_of_a_record(tmp_path, name):
    data = gzip.compress(SAVED[name].encode())
    for end in range(1, len(data), 7):
        try:
            texts, _, rejects = read(save(tmp_path / f"{name}.gz", data[:end]))
        except UnreadableFile:
            assert end < 2
        else:
            assert texts == AWKWARD[: len(texts)]
            assert [reason for _, reason in rejects] == ["truncated file"]


def test_a_corrupt_file_weighs_by_its_size(tmp_path):
    data = bytearray(gzip.compress(as_text(lines_of(5000)).encode()))
    data[-6] ^= 1
    pq.write_table(pa.table({"text": lines_of(5000)}), tmp_path / "whole")
    half = (tmp_path / "whole").read_bytes()[:100_000]
    for name, content in [("a.txt.gz", bytes(data)), ("half.parquet", half)]:
        with pytest.raises(UnreadableFile) as refusal:
            read(save(tmp_path / name, content))
        reject = refusal.value.reject
        assert (reject.reason, reject.records) == ("corrupt file", len(content) // 1024)


BAD_JSON = {
    b'{"text": "cut': "broken JSON",
    b"Traceback": "broken JSON",
    b'{"text": "a" "b"}': "broken JSON",
    b'{"text": null}': "not a string",
    b'{"text": ["a", 1]}': "not a string",
    b'{"text": 5}': "not a string",
    b'{"title": "a"}': "missing field",
    b'{"text": "\\ud83d"}': "bad encoding",
    b'{"text": "\xff"}': "bad encoding",
    b'{"a":' * 100_000: "broken JSON",
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.parametrize("bad", BAD_JSON, ids=lambda bad: repr(bad[:20]))
def test_a_bad_json_record_costs_only_itself(tmp_path, name, bad):
    file = save(tmp_path / name, b'{"text": "one"}\n' + bad + b'\n{"text": "two"}\n')
    assert read(file) == (["one", "two"], [1, 3], [(2, BAD_JSON[bad])])


def test_a_json_array_goes_on_after_a_broken_element(tmp_path):
    text = json.dumps([{"text": word, "more": {"n": 1}} for word in "abc"], indent=2)
    file = save(tmp_path / "a.json", text.replace('"b",', '"b"'))
    assert read(file) == (["a", "c"], [2, 14], [(8, "broken JSON")])


def test_json_may_nest_500_levels(tmp_path):
    file = save(tmp_path / "a.jsonl", '{"text": "a", "deep": ' + "[" * 500 + "]" * 500 + "}")
    assert read(file).texts == ["a"]


NESTED = [
    {"title": "题", "body": {"text": "文"}},
    {"title": None, "body": {"text": "只有文"}},
    {"title": None, "body": None},
]


def test_nested_and_joined_fields(tmp_path):
    save(tmp_path / "a.jsonl", as_text(map(json.dumps, NESTED)))
    pq.write_table(pa.Table.from_pylist(NESTED), tmp_path / "a.parquet")
    for name in ("a.jsonl", "a.parquet"):
        texts, lines, rejects = read(tmp_path / name, fields=["title", "body.text"])
        assert [text.strip() for text in texts] == ["题\n文", "只有文"]
        assert (lines, rejects) == ([1, 2], [(3, "not a string")])
    table = save(tmp_path / "a.csv", "body.text,title\n文,题\n")
    assert read(table, fields=["title", "body.text"]).texts == ["题\n文"]


@pytest.mark.parametrize(
    ("row", "rejects"),
    [
        (b'2,"never closed,x\n', [(3, "broken row")]),
        (b"2,too,many,cells\n", [(3, "broken row")]),
        (b"2\n", [(3, "broken row")]),
        (b'2,"first\xff\n5,looks like a row,x\nlast",x\n', [(3, "bad encoding")]),
        (b'2,"first\nlast\xff",x\n', [(3, "bad encoding")]),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, row, rejects):
    file = save(tmp_path / "a.csv", b"id,text,note\n1,one,x\n" + row + b'3,three,x\n4,"four",x\n')
    result = read(file)
    assert (result.texts, result.rejects) == (["one", "three", "four"], rejects)


def test_tab_separated_text_need_not_be_quoted(tmp_path):
    texts = ['"Hi," he said', '"It opens', "and goes on", 'and closes"']
    file = save(tmp_path / "a.tsv", "id\ttext\n" + as_text(f"1\t{text}" for text in texts))
    assert read(file) == (texts, [2, 3, 4, 5], [])


def test_a_single_column_keeps_its_commas(tmp_path):
    assert read(save(tmp_path / "a.csv", 'text\na, b\n"c, d"\n')).texts == ["a, b", "c, d"]


def test_a_cell_is_not_taken_for_the_header(tmp_path):
    file = save(tmp_path / "chat.csv", "id,type,content\n1,image,a.png\n2,text,你好\n3,text,好\n")
    with pytest.raises(UnreadableFile, match="the fields are 'id', 'type', 'content'"):
        read(file)
    titled = save(tmp_path / "a.csv", "Exported,2024-01-10\nid,text\n1,你好\n")
    assert read(titled).texts == ["你好"]


def test_a_missing_or_ambiguous_column_is_named(tmp_path):
    pq.write_table(pa.table({"id": [1], "content": ["a"]}), tmp_path / "a.parquet")
    for file in (save(tmp_path / "a.csv", "Export,\nid,content\n1,a\n"), tmp_path / "a.parquet"):
        with pytest.raises(UnreadableFile, match="'text', but the fields are 'id', 'content'"):
            read(file)
    with pytest.raises(UnreadableFile, match="does not hold strings"):
        read(tmp_path / "a.parquet", fields=["id"])
    with pytest.raises(UnreadableFile, match="2 columns are named 'text'"):
        read(save(tmp_path / "b.csv", "text,text\na,b\n"))


@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize(
    "kind",
    [
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.binary(),
        pa.dictionary(pa.int32(), pa.string()),
    ],
    ids=str,
)
def test_parquet_strings_of_every_type(tmp_path, kind, use_dictionary):
    file = tmp_path / "part-0.snappy.parquet"
    table = pa.table({"id": range(len(AWKWARD)), "text": pa.array(AWKWARD).cast(kind)})
    pq.write_table(table, file, row_group_size=7, use_dictionary=use_dictionary)
    assert read(file) == (AWKWARD, list(range(1, len(AWKWARD) + 1)), [])


def test_parquet_with_bad_bytes_or_no_rows(tmp_path):
    table = pa.table({"text": pa.array([b"one", b"\xff", b"two"]).view(pa.string())})
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == (["one", "two"], [1, 3], [(2, "bad encoding")])
    pq.write_table(table[:0], tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == ([], [], [])


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.json", "a.jsonl", "a.csv"])
def test_an_empty_file_has_no_records(tmp_path, name):
    assert read(save(tmp_path / name, b"")) == ([], [], [])


def test_the_format_may_be_named(tmp_path):
    file = save(tmp_path / "part-00000", '{"text": "a"}\n')
    assert read(file, format="text").texts == ['{"text": "a"}']
    assert read(file.rename(tmp_path / "a.csv"), format="jsonl").texts == ["a"]
