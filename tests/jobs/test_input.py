"""Corpora as people have them, through the real stages."""

import gzip
import json
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nnlm
from jobs.corpus_summary import describe_corpus, preview
from nnlm.corpus.files import list_files
from nnlm.corpus.manifest import read_manifest
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.results import Tokenized
from tests.nnlm.corpus.samples import (
    COMPRESSORS,
    TRADITIONAL,
    as_csv,
    as_json_lines,
    as_tar,
    as_text,
    as_zip,
    lines_of,
    save,
)

LINES = lines_of(1500, words=TRADITIONAL)
TINY_SPLITS = {"spark__task_memory_mb": 2}


def rows(run, table):
    return sorted(tuple(row.values()) for row in run.table(table).to_table().to_pylist())


def padded(lines):
    """The same text in some megabytes, which is what it takes to share out a compressed file."""
    return [line.ljust(3000) for line in lines]


def facts(run):
    return run.stages.need(Tokenized).result


@pytest.fixture(scope="module")
def clean(build):
    return build(as_text(LINES), "vocab")


def test_a_folder_that_mixes_everything_gives_the_clean_vocabulary(build, clean, tmp_path):
    folder, shares = tmp_path / "语料 [1]", [LINES[start::15] for start in range(15)]
    indented = "\r\n\r\n".join(f"\u3000\u3000{line}" for line in shares.pop())
    saved = {
        "_b.txt": indented.encode("utf-8-sig"),
        "新闻[1].txt": "\r".join(shares.pop()).encode("gbk") + "\n半".encode("gbk")[:-1],
        "a,b.txt": as_text(shares.pop()).encode("big5"),
        "08:30.txt": as_text(shares.pop()).encode("utf-16"),
        "50%.TXT": as_text(shares.pop()),
        "sub/no-extension": as_text(shares.pop()),
        "sub/a.jsonl": as_json_lines(shares.pop()),
        "sub/a.json": json.dumps([{"text": line} for line in shares.pop()], indent=2),
        "a.csv": as_csv(shares.pop(), delimiter=";").encode("gbk"),
        "a.tsv": as_csv(shares.pop(), delimiter="\t").encode("utf-16"),
        **{
            f"a.txt{end}": pack(as_text(shares.pop()).encode()) for end, pack in COMPRESSORS.items()
        },
    }
    skipped = {"_SUCCESS": b"", "cover.png": b"\x89PNG", "blob": random.Random(0).randbytes(5000)}
    for name, content in (saved | skipped).items():
        save(folder / name, content)
    pq.write_table(pa.table({"text": shares.pop()}), folder / "a.parquet")

    run = build(folder, "vocab", out=folder / "输出 50%,[a]:b")
    assert rows(run, "vocab") == rows(clean, "vocab")
    assert {Path(source).name for source, _ in rows(run, "skipped")} == {*skipped, "输出 50%,[a]:b"}
    assert [row[:3] for row in rows(run, "rejected")] == [
        (str(folder / "新闻[1].txt"), 101, "bad encoding")
    ]
    assert facts(run).dropped == {"empty": 99, "bad encoding": 1}
    assert (facts(run).files, facts(run).records_read) == (15, len(LINES) + 100)
    assert not build(folder, "vocab", out=folder / "输出 50%,[a]:b").outcome.built


@pytest.mark.parametrize("name", ["a.txt", "utf-16.txt", "a.txt.gz", "many"])
def test_every_layout_is_spread_over_tasks_and_gives_the_same(build, clean, tmp_path, name):
    if name == "many":
        for start in range(0, len(LINES), 50):
            save(tmp_path / name / f"{start:04}.txt", as_text(LINES[start : start + 50]))
    else:
        text = as_text(LINES if name == "a.txt" else padded(LINES))
        data = text.encode("utf-16" if "16" in name else "gbk")
        save(tmp_path / name, gzip.compress(data) if name.endswith(".gz") else data)
    run = build(tmp_path / name, "vocab", spark__task_memory_mb=1)
    assert rows(run, "vocab") == rows(clean, "vocab")
    assert len(read_manifest(run.stages.need(Tokenized))) >= 3
    for (doc_id, _, line, split), expected in zip(
        rows(run, "documents"), rows(clean, "documents"), strict=True
    ):
        assert (doc_id, split) == (expected[0], expected[3])
        assert line == (doc_id % 50 if name == "many" else doc_id) + 1


@pytest.mark.parametrize("name", ["wiki_00", "a.zip", "a.tar.gz"])
def test_dumps_and_archives_are_spread_over_tasks(build, clean, tmp_path, name):
    shares = [as_text(padded(LINES[start : start + 50])) for start in range(0, len(LINES), 50)]
    files = {f"{number:02}.txt": share.encode() for number, share in enumerate(shares)}
    content = {
        "wiki_00": as_text(f'<doc id="1">\n{line}\n</doc>' for line in LINES),
        "a.zip": as_zip(files | {"LICENSE": b"Free"}),
        "a.tar.gz": gzip.compress(as_tar(files)),
    }
    run = build(save(tmp_path / name, content[name]), "vocab", spark__task_memory_mb=1)
    assert rows(run, "vocab") == rows(clean, "vocab")
    assert len(read_manifest(run.stages.need(Tokenized))) >= 3
    places = [(Path(source).name, line) for _, source, line, _ in rows(run, "documents")]
    assert places == [
        (name, 3 * at + 1) if name == "wiki_00" else (f"{at // 50:02}.txt", at % 50 + 1)
        for at in range(len(LINES))
    ]
    assert len(rows(run, "skipped")) == (name == "a.zip")


def test_the_summary_and_the_check_show_how_each_kind_was_read(build, tmp_path):
    for name in ("a.txt", "b.txt"):
        save(tmp_path / name, f"\n第一行{name}\x07\n<b>第二行</b>")
    save(tmp_path / "c.csv", "1,面条很筋道，汤也好喝。\n0,米饭太硬，菜也偏咸。".encode("gbk"))
    expected = [
        f"As plain text, UTF-8: {tmp_path}/a.txt and 1 more. First text: '第一行a.txt\\x07'",
        f"As CSV, column 2, no header, GB18030: {tmp_path}/c.csv. "
        "First text: '面条很筋道，汤也好喝。'",
    ]
    summary = [line.strip() for line in describe_corpus(build(tmp_path, "vocab").stages)]
    assert summary[1:4] == [*expected, "Removed tags, entities or colour codes from 2 records."]
    assert preview(Settings(), list_files([str(tmp_path)]).files).endswith("\n".join(expected))


def test_names_that_are_not_ascii_under_the_c_locale(tmp_path):
    save(tmp_path / "语料/新闻.txt", "北京 上海\n")
    command = [Path(sys.executable).with_name("nnlm"), "job", "语料", "-o", "输出", "--only=vocab"]
    locale = {"LANG": "C", "LC_ALL": "C"}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | locale, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert rows(nnlm.load(tmp_path / "输出"), "documents")[0][1] == str(tmp_path / "语料/新闻.txt")


def test_bad_records_are_listed_by_file_and_line(build, tmp_path):
    lines = as_json_lines(LINES).splitlines()
    bad = {
        2: ('{"text": "cut', "broken JSON"),
        700: ('{"text": null}', "not a string"),
        701: ('{"text": "\\ud83d"}', "bad encoding"),
        1499: (json.dumps({"text": "北京 " + "x" * 5000}), "token too long"),
    }
    for line, (text, _) in bad.items():
        lines[line - 1] = text
    save(tmp_path / "in/a.jsonl", as_text(lines))
    save(tmp_path / "in/b.txt.gz", gzip.compress(b"whole line\nhalf a line", 0)[:-12])
    with pytest.raises(NnlmError, match=r"(?s)truncated.*b\.txt\.gz.*input\.allow_truncated=true"):
        build(tmp_path / "in", "vocab", spark__task_memory_mb=4)
    run = build(tmp_path / "in", "vocab", spark__task_memory_mb=4, input__allow_truncated=True)
    expected = [("a.jsonl", line, reason) for line, (_, reason) in bad.items()]
    listed = [(Path(source).name, line, why) for source, line, why, *_ in rows(run, "rejected")]
    assert listed == [*expected, ("b.txt.gz", 2, "truncated file")]
    assert facts(run).dropped == Counter(reason for *_, reason in listed)
    assert (facts(run).records_read, facts(run).records_kept) == (1502, 1497)
    assert not {"half", "北京"} & set(run.vocabulary.tokens.to_pylist())


def test_nothing_of_a_corrupt_file_is_used(build, clean, tmp_path):
    save(tmp_path / "a.txt", as_text(LINES))
    data = bytearray(gzip.compress(b"a\xff\n" + as_text(padded(lines_of(1000))).encode()))
    data[-6] ^= 1  # The checksum, which is only read after all the text.
    save(tmp_path / "b.txt.gz", bytes(data))
    run = build(tmp_path, "vocab", input__error_budget=0.1, spark__task_memory_mb=4)
    assert rows(run, "vocab") == rows(clean, "vocab")
    assert facts(run).dropped == {"bad encoding": 1, "corrupt file": len(data) // 1024 - 1}


def test_past_the_budget_nothing_is_published(build, tmp_path):
    save(tmp_path / "in/a.txt", as_text(LINES[:200]))
    before = build(tmp_path / "in", "vocab", out=tmp_path / "out")
    save(tmp_path / "in/ru.txt", ("Москва столица России.\n" * 50).encode("cp1251"))
    with pytest.raises(NnlmError, match=r"(?s)50 of 250 records.*ru\.txt.*input\.encoding"):
        build(tmp_path / "in", "vocab", out=tmp_path / "out")
    assert nnlm.load(tmp_path / "out").published.folder == before.published.folder
    run = build(tmp_path / "in", "vocab", out=tmp_path / "out", input__error_budget=0.25)
    assert facts(run).dropped == {"bad encoding": 50}


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("a.jsonl", '{"id": 1, "body": {"text": "a"}}', {}, "fields are 'id', 'body.text'"),
        ("a.csv", "id,content\n1,a\n", {}, "fields are 'id', 'content'"),
        (
            "a.jsonl",
            '{"title": "a", "text": "b"}',
            {"input__text_field": ["titel", "text"]},
            "'titel', but the fields are 'text', 'title'",
        ),
        ("a.txt", "", {}, "no text"),
        ("a.txt", " \n\u3000\n", {}, "no text.*blank"),
        ("a.7z", "7z", {}, "unpack it"),
        ("a.zip", "PK", {}, r"(?s)truncated.*a\.zip"),
        ("a.txt", "1\t你好。\t再见。\n2\t好的。\t谢谢。", {}, "input.columns=2"),
        ("a.txt", "a a b", {"vocab__min_count": 3}, "min_count is 3"),
    ],
)
def test_a_mistake_fails_with_its_cause(build, tmp_path, name, content, settings, message):
    with pytest.raises(NnlmError, match=message):
        build(save(tmp_path / name, content), "vocab", **settings)


def test_dictionaries_reach_the_workers_and_no_other_run(build, tmp_path):
    def words(entries):
        user_dict = save(tmp_path / "dict.txt", entries)
        run = build("蓝色电池和Nova Max\n", "vocab", text__user_dict=str(user_dict))
        return set(run.vocabulary.tokens.to_pylist()[3:])

    assert words("\ufeff蓝色电池\t900 NZ\n") == {"蓝色电池", "和", "Nova", "Max"}
    assert words("Nova Max\n") == {"蓝色", "电池", "和", "Nova▁Max"}


def test_a_fixed_vocabulary_keeps_its_order(build, tmp_path):
    lexicon = save(
        tmp_path / "lexicon",
        "<s>\r\n从来没见过 c ong\r\n甲 j ia\r\n甲 j a\r\n".encode("gbk"),
    )
    text, tokenized = "甲 <unk> 乙 </s> <s> 甲\n乙\n", {"text__tokenizer": "whitespace"}
    run = build(text, "vocab", vocab__file=str(lexicon), **tokenized)
    specials = [(0, "<unk>", 3, 2), (1, "<s>", 2, 2), (2, "</s>", 2, 2)]
    assert rows(run, "vocab") == [*specials, (3, "从来没见过", 0, 0), (4, "甲", 2, 1)]
    earlier = str(Path(run.settings["output"], "latest/vocab"))
    again = build("丙 甲\n", "vocab", vocab__file=earlier, **tokenized)
    assert again.vocabulary.tokens == run.vocabulary.tokens


def test_only_changed_files_are_tokenized_and_tables_equal_a_rebuild(build, tmp_path):
    def run(out):
        return build(tmp_path / "in", "ngrams,termdoc", out=tmp_path / out, **TINY_SPLITS)

    for number in range(4):
        save(tmp_path / f"in/{2 * number}.txt", as_text(lines_of(150, number)))
        save(tmp_path / f"in/{2 * number}-small.txt", as_text(lines_of(9, 10 + number)))
    assert facts(run("out")).files_tokenized == 8
    save(tmp_path / "in/3-small.txt", as_text(lines_of(9, 20)))
    save(tmp_path / "in/4.txt", as_text(lines_of(150, 21)))
    (tmp_path / "in/0.txt").unlink()
    grown, rebuilt = run("out"), run("rebuilt")
    assert facts(grown).files_tokenized == 2
    for table in ("documents", "vocab", "ngrams", "termdoc"):
        assert Counter(map(repr, grown.table(table).to_table().to_pylist())) == Counter(
            map(repr, rebuilt.table(table).to_table().to_pylist())
        )


def test_files_to_score_are_read_as_the_corpus_was(build, tmp_path):
    run = build(as_text(LINES), "ngram_lm", ngram__order=2)
    save(tmp_path / "a.txt", "\r\n".join(LINES[:41]).encode("gbk")[:-1])
    save(tmp_path / "b.jsonl.gz", gzip.compress(as_json_lines(LINES[40:60]).encode()))
    save(tmp_path / "c.png", b"")
    score = run.score_file(tmp_path)
    assert score["perplexity"] == pytest.approx(run.score(LINES[:60])["perplexity"])
    assert score["dropped"] == {"bad encoding": 1}
    damaged, skipped = score["rejected_examples"]
    assert "a.txt, line 41" in damaged
    assert "c.png" in skipped
