"""Made-up text, the ways in which it may be saved, and reading it back without Spark."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from typing import NamedTuple

import pyarrow as pa

from nnlm.corpus.archives import files_in
from nnlm.corpus.files import list_files
from nnlm.corpus.reader import read_split, split_file
from nnlm.corpus.records import Reading

SIMPLIFIED = (
    "我们 今天 北京 上海 学生 老师 喜欢 学习 中国 经济 发展 问题 一个 没有 可以 因为 时间 工作 "
    "的 了 在 是 和 他 这个 已经 国家 社会 市场 公司 朋友 地方 认为 需要 开始 表示 重要 世界"
)
TRADITIONAL = (
    "我們 今天 台北 高雄 學生 老師 喜歡 學習 許多 經濟 發展 問題 一個 沒有 可以 因為 時間 工作 "
    "的 了 在 是 和 他 這個 已經 國家 社會 市場 公司 朋友 地方 認為 需要 開始 成功 重要 世界"
)
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def lines_of(count, seed=0, words=SIMPLIFIED):
    """Lines of one to three sentences, no two alike but by rare chance."""
    draw, words = random.Random(seed), words.split()

    def sentence():
        return "".join(draw.choices(words, k=draw.randint(5, 12))) + draw.choice("。。！？")

    return ["".join(sentence() for _ in range(draw.randint(1, 3))) for _ in range(count)]


def as_text(lines):
    return "".join(f"{line}\n" for line in lines)


def as_json_lines(lines, **options):
    return as_text(json.dumps({"id": 7, "text": line}, **options) for line in lines)


def as_csv(lines, **options):
    rows = [["id", "text", "note"], *([number, line, "a, b"] for number, line in enumerate(lines))]
    sink = io.StringIO()
    csv.writer(sink, **options).writerows(rows)
    return sink.getvalue()


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return sink.getvalue()


def as_tar(files):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return sink.getvalue()


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


class Read(NamedTuple):
    texts: list[str]
    lines: list[int]
    rejects: list[tuple[int, str]]
    """The line and the reason."""


def read(path, *, split_bytes=1 << 30, fields=("text",), **settings):
    reading, result = Reading(text_field=list(fields), **settings), Read([], [], [])
    for file in list_files([str(path)]).files:
        before = 0
        for split in split_file(file, reading, split_bytes):
            batches = [b for each in files_in(split, {}) for b in read_split(each, reading)]
            for batch in batches:
                batch.texts.validate(full=True)
                result.texts.extend(text.removesuffix("\n") for text in batch.texts.to_pylist())
                result.lines.extend((batch.lines + before).tolist())
                result.rejects.extend((bad.line + before, bad.reason) for bad in batch.rejects)
            before += batches[-1].last_line if batches else 0
    return result
