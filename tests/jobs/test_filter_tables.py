"""Every row and column comes through a filter, whatever the format and however it is run."""

import datetime
import decimal
import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobs.filtering.writing import ADDED
from nnlm.errors import NnlmError
from tests.conftest import Events
from tests.jobs.test_input import TINY_SPLITS, facts
from tests.nnlm.corpus.samples import as_json_lines, as_text, as_zip, read, save

GOOD = "今天北京的天气很好，我们一起去公园散步。"
LAYOUTS = Path(__file__).parents[1] / "nnlm/corpus/layouts"


@pytest.fixture
def rows_of(filter_with, news_model, tmp_path):
    def rows_of(files, **settings):
        for name, content in files.items():
            save(tmp_path / "in" / name, content)
        return filter_with(news_model, tmp_path / "in", **settings)[0]

    return rows_of


def own(table):
    return table.drop_columns(ADDED.names).to_pylist()


def test_typed_columns_come_through_unchanged(filter_with, news_model, tmp_path):
    given = pa.table(
        {
            "id": pa.array([1, None, 3, 4], pa.int16()),
            "text": pa.array([f"<p>{GOOD}</p>", None, "", GOOD]).dictionary_encode(),
            "day": [datetime.date(2024, 1, day) for day in range(1, 5)],
            "price": [decimal.Decimal("1.50")] * 4,
            "tags": [[{"name": "a"}], [], None, [{"name": None}]],
            "counts": pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int32())),
            "Source": list("wxyz"),
        }
    )
    pq.write_table(given, tmp_path / "a.parquet", row_group_size=3)
    table, _ = filter_with(news_model, tmp_path / "a.parquet")
    assert own(table) == given.rename_columns({"Source": "input_Source"}).to_pylist()
    assert table.schema.field("id").type == pa.int16()
    assert table["reason"].to_pylist() == [None, "empty", "empty", None]
    assert table["bits_per_char"][0] == table["bits_per_char"][3]


def test_strings_may_be_views_as_polars_writes_them(filter_with, news_model, tmp_path):
    views = pa.array([GOOD, None], pa.string_view())
    tags = pa.array([["a"], []], pa.large_list(pa.string_view()))
    given = pa.table({"text": views.dictionary_encode(), "title": views, "tags": tags})
    with pa.ipc.new_file(tmp_path / "a.arrow", given.schema) as writer:
        writer.write_table(given)
    table, _ = filter_with(news_model, tmp_path / "a.arrow")
    assert (own(table), table["reason"].to_pylist()) == (given.to_pylist(), [None, "empty"])


def test_fields_that_differ_between_records_and_files_are_all_kept(rows_of):
    first = [{"text": GOOD, "id": 1, "meta": {"a": 1}, "n": 1}, {"text": GOOD, "empty": {}}]
    second = [{"meta": {"b": "x"}, "id": "k", "text": GOOD, "n": 0.5, "any": [1, "a"]}]
    files = {"a.json": json.dumps(first), "b.jsonl": json.dumps(second[0]), "c.txt": GOOD}
    rows = own(rows_of(files, **TINY_SPLITS))
    assert [{name: value for name, value in row.items() if value} for row in rows] == [
        {"text": GOOD, "id": "1", "meta": {"a": 1, "b": None}, "n": 1.0},
        {"text": GOOD, "empty": "{}"},
        {"text": GOOD, "id": "k", "meta": {"a": None, "b": "x"}, "n": 0.5, "any": '[1, "a"]'},
        {"text": GOOD},
    ]


def test_cells_labels_and_attributes_become_columns(rows_of):
    files = {
        "a.csv": f"id,text,id\r\n007,{GOOD},x\r\n,,\r\n".encode("gbk"),
        "b.txt": as_text(f"{label}\t{GOOD}{n}" for n, label in enumerate(["体育", "财经"] * 3)),
        "c.zip": as_zip({"wiki_00": f'<doc id="9" title="天气">\n{GOOD}\n</doc>\n'}),
    }
    rows = [{k: v for k, v in row.items() if v is not None} for row in own(rows_of(files))]
    assert rows[:3] + rows[8:] == [
        {"id": "007", "text": GOOD, "input_id": "x"},
        {"id": "", "text": "", "input_id": ""},
        {"column_1": "体育", "column_2": f"{GOOD}0"},
        {"id": "9", "title": "天气", "text": GOOD},
    ]


def test_every_layout_gives_the_records_that_a_run_reads(filter_with, news_model, tmp_path):
    others = ("list-of", "html-in", "dataset", "zip", "bang", "tsv-no")  # These need settings.
    folders = [f for f in sorted(LAYOUTS.iterdir()) if f.is_dir() and not f.name.startswith(others)]
    table, _ = filter_with(news_model, folders)
    texts = [text for folder in folders for text in read(folder).texts]
    alone = news_model.score_each(texts)["bits_per_char"].drop_null().to_pylist()
    assert len(folders) > 15
    assert sorted(table["bits_per_char"].drop_null().to_pylist()) == pytest.approx(sorted(alone))


def test_each_damaged_record_has_its_row_and_line(rows_of, news):
    lines = as_json_lines(news[:400], ensure_ascii=False).encode().splitlines()
    damage = {
        b'{"id": 8, "text": "': "broken JSON",
        b'{"id": 9}': "missing field",
        b'{"id": 10, "text": 5}': "not a string",
        b'{"id": 11, "text": "\\ud800"}': "bad encoding",
        b'{"id": 12, "text": null}': "empty",
    }
    lines[300:300] = list(damage) * 5
    table = rows_of({"a.jsonl": b"\n".join(lines), "b.txt.gz": b"no gzip"}, **TINY_SPLITS)
    assert table["line"].to_pylist() == [*range(1, 426), 1]
    assert table["reason"].to_pylist()[300:305] == list(damage.values())
    assert table["id"].to_pylist()[299:305] == [7, None, 9, 10, 11, 12]
    assert table["reason"][-1].as_py() == "corrupt file"


def test_a_file_that_is_one_document_is_one_row(rows_of):
    table = rows_of({"a.txt": f"{GOOD}\n\n再见。\n", "b.txt": GOOD}, input__document="file")
    assert table["text"].to_pylist() == [f"{GOOD}\n\n再见。", GOOD]


@pytest.mark.parametrize(
    "files, settings, message",
    [
        ({"a.jsonl": '{"body": "x"}'}, {}, "the fields are 'body'"),
        ({"a.txt": GOOD, "b.csv": "id,body\n" + "1,x y z\n" * 50}, {}, "50 of|51 of"),
        ({"a.jsonl": f'{{"text": "{GOOD}"}}\n{{'}, {"input__error_budget": 0}, "1 of 2 records"),
        ({"a.txt.gz": gzip.compress(GOOD.encode() * 99)[:-9]}, {}, "truncated"),
        ({"a.txt": ""}, {}, "no text"),
        ({"a.txt": GOOD}, {"filter__keep": 30}, "filter.keep"),
        ({"a.txt": GOOD}, {"filter__model": "mix"}, "no train"),
        ({"a.txt": GOOD}, {"input__dedup": "sentences"}, "whole rows"),
    ],
)
def test_mistakes_are_named_and_leave_no_table(rows_of, tmp_path, files, settings, message):
    with pytest.raises(NnlmError, match=message):
        rows_of(files, out=tmp_path / "table", **settings)
    assert not list(tmp_path.glob("table/*.parquet"))


def test_the_input_and_other_files_are_never_written_over(filter_with, news_model, tmp_path):
    text = save(tmp_path / "in/a.txt", GOOD)
    (tmp_path / "link").symlink_to(text.parent)
    save(tmp_path / "other/part-00000.parquet", "mine")
    for out in (text, text.parent, tmp_path, tmp_path / "link", tmp_path / "other"):
        with pytest.raises(NnlmError, match=r"lies in|other files|is a file"):
            filter_with(news_model, text.parent, out=out)
    for keep in (1, 0.9):
        table, _ = filter_with(news_model, text.parent, out=text.parent / "t", filter__keep=keep)
        assert table["text"].to_pylist() == [GOOD] == [text.read_text("utf-8")]


def test_a_second_filter_does_only_what_has_changed(filter_with, news_model, news, tmp_path):
    out, events = tmp_path / "table", Events()
    save(tmp_path / "in/a.txt", as_text(news[:500]))

    def again(**settings):
        events.reasons.clear()
        table, _ = filter_with(news_model, tmp_path / "in", out=out, events=events, **settings)
        scored = {file: file.stat().st_mtime_ns for file in out.rglob("*.verdicts")}
        return table, events.reasons.get("filter"), scored

    first, _, scored = again(**TINY_SPLITS)
    assert again(**TINY_SPLITS) == (first, None, scored)
    save(out / "part-00001.parquet", "damaged")
    next(iter(scored)).write_bytes(b"damaged")
    table, reason, scored = again(**TINY_SPLITS)
    assert (table, reason) == (first, "part-00001.parquet is missing or damaged")
    save(tmp_path / "in/b.txt", as_text(news[500:1000]))
    table, _, more = again(filter__keep=0.5, **TINY_SPLITS)
    assert sum(table["kept"].to_pylist()) == 500 and more.items() > scored.items()
    assert len(again()[0]) == 1000
    assert {file.name for file in out.iterdir()} == {
        "part-00000.parquet",
        "_SUCCESS",
        "_record.json",
        "_nnlm",
    }
    assert not list(out.rglob("*.arrow")) and len(list(out.rglob("*.verdicts"))) == 1


def test_a_run_on_the_table_reads_the_kept_rows(filter_with, build, news_model, news, tmp_path):
    text = save(tmp_path / "a.txt", as_text(news[:200]))
    _, outcome = filter_with(news_model, text, filter__keep=0.25)
    read = facts(build([outcome.table], "vocab"))
    assert (read.records_kept, read.dropped) == (50, {"filtered out": 150})
    assert len(filter_with(news_model, outcome.table)[0]) == 200
