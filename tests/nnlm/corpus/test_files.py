import os

import pytest

from nnlm.corpus.files import list_files
from nnlm.errors import NnlmError
from nnlm.store.layout import MARKER_NAME
from tests.nnlm.corpus.samples import read, save

NAMES = [
    "08:30.txt",
    "50%.txt",
    "DATA.TXT",
    "_b.txt",
    "a,b.txt",
    "sub/d.txt",
    "新闻1.txt",
    "新闻[1].txt",
]
SKIPPED = {
    "_SUCCESS": "another program's housekeeping",
    ".DS_Store": "hidden",
    "cover.JPG": "not text",
    "book.pdf": "not text",
    "README.md": "about the data: name it to read it",
    "more.7z": "an archive: unpack it first",
    "next.txt.part": "an unfinished download",
    "a,b.txt~": "a backup copy",
}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "语料 [新]"
    for name in [*NAMES, *SKIPPED, f"out/{MARKER_NAME}", "out/words.txt", ".git/log.txt"]:
        save(folder / name, "text")
    return folder


def listed(folder, *places):
    files = list_files([f"{folder}/{place}" for place in places]).files
    return [os.path.relpath(file.source, folder) for file in files]


def test_a_folder_gives_its_text_files_and_the_reasons_for_the_rest(folder):
    assert listed(folder, "") == NAMES
    skipped = SKIPPED | {"out": "an output folder", ".git": "hidden"}
    assert list_files([str(folder)]).skipped == {str(folder / k): v for k, v in skipped.items()}


@pytest.mark.parametrize(
    ("places", "names"),
    [
        (["新闻[1].txt"], ["新闻[1].txt"]),
        (["新闻[0-9].txt"], ["新闻1.txt"]),
        (["*/*.txt"], ["sub/d.txt"]),
        (["**/?.txt"], ["sub/d.txt"]),
        (["**"], NAMES),
        (["sub", "sub/d.txt", "s*"], ["sub/d.txt"]),
        (["README.md"], ["README.md"]),
        ([".DS_Store"], [".DS_Store"]),
    ],
)
def test_patterns_and_literal_paths(folder, places, names):
    assert listed(folder, *places) == names


@pytest.mark.parametrize(
    ("place", "message"), [("none.txt", "does not exist"), ("*.csv", "No file matches")]
)
def test_a_place_without_a_file_is_an_error(folder, place, message):
    with pytest.raises(NnlmError, match=message):
        listed(folder, place)


def test_links_are_followed_once_and_special_files_never(tmp_path):
    save(tmp_path / "a.txt", "text")
    for name, target in {"b.txt": "a.txt", "up": ".", "gone": "none", "loop": "loop"}.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe")
    assert listed(tmp_path, "") == listed(tmp_path, "**/*.txt") == ["a.txt"]
    skipped = list_files([str(tmp_path)]).skipped
    assert sorted(map(os.path.basename, skipped)) == ["b.txt", "gone", "loop", "pipe", "up"]


def test_a_name_that_is_not_utf8(tmp_path):
    file = save(tmp_path / os.fsdecode("新闻.txt".encode("gbk")), "text")
    assert listed(tmp_path, "") == [r"\xd0\xc2\xce\xc5.txt"]
    assert read(file).texts == ["text"]


@pytest.mark.parametrize("name", ["sub.ass", "news.au", "train.ra", "words.ief"])
def test_an_unusual_extension_does_not_hide_text(tmp_path, name):
    assert read(save(tmp_path / "in" / name, "你好\n").parent).texts == ["你好"]


@pytest.mark.parametrize("name", ["notes.png", "notes.doc"])
def test_a_named_file_is_always_tried(tmp_path, name):
    assert read(save(tmp_path / name, "你好\n")).texts == ["你好"]
