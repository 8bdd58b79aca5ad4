"""Words with their tags: `word/tag` along a line, and CoNLL, which has a word on each line."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from nnlm.corpus.content import Content, Head
from nnlm.corpus.fields import FieldPicker, picked_lines
from nnlm.corpus.records import Reading, Records
from nnlm.text.rules import JIEBA_TAGS

# Those of jieba, Peking University, the Penn treebanks, Brown and Universal Dependencies.
_KNOWN_TAG = re.compile(
    "|".join(JIEBA_TAGS)
    + r"|[nvuwrp][a-z]{1,2}\d?|[.,:]|(?:jj|rb|vb|nn|pp)\S*|dt|in|cc|cd|to|md|at|lc"
    r"|de[cg]|as|noun|verb|adj|adv|det|adp|pron|propn|punct|part|aux|num|[bimes]-\w+",
    re.IGNORECASE,
)
_TAG = r"(?:[A-Za-z][A-Za-z0-9$+*-]{,9}|-[A-Z]{3}-|[!-.:;`]{1,2})"
_TAGS = {
    sign: re.compile(rf"(?:\{{[a-z]+\d?\}})?{sign}(?<=\S.)({_TAG})(?:\]/?[a-z]+)*(?!\S)")
    for sign in "/_#"
}
_LINE_ID = re.compile(r"^\s*\d+(?:-\d+){3,}\S*")
_PHRASE_OPENER = re.compile(r"\[(?<!\S\[)(?=[^\s/_#])")
_SPAN_TAG = re.compile(r"[O0BIMES]|[BIMESLU][-_][\w.-]+|\w+-[BIMES]")
_BLANK_LINE = re.compile(rb"\n[ \t]*(?=\n)")
_BLANK_BETWEEN = re.compile(r"\S[ \t]*\n\s*\n\s*\S")
_CELL_BREAK = re.compile(r"[ \t]+")
_WORD_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")
FEWEST_WORDS = 4


def is_tagged(content: Content, reading: Reading) -> bool:
    return _tag_sign(content.head) is not None


def _tag_sign(head: Head) -> str | None:
    """Nearly every word has a tag, and most tags are known: so not `1/2`, `and/or` or a path."""
    sample = " ".join(row[:200] for row in head.rows[:50] or [head.text])
    words = sample.split()
    if len(words) < max(FEWEST_WORDS, 2 * len(head.rows[:50])):
        return None
    for sign, pattern in _TAGS.items():
        if sample.count(sign) >= 0.75 * len(words):
            tags = pattern.findall(sample)
            known = sum(bool(_KNOWN_TAG.fullmatch(tag)) for tag in tags)
            if len(tags) >= 0.75 * len(words) and known >= 0.7 * len(tags) and len(set(tags)) > 2:
                return sign
    return None


def read(content: Content, reading: Reading) -> Iterator[Records]:
    sign = _tag_sign(content.head) or max(_TAGS, key=content.head.text.count)
    content.detail, tag = f"word{sign}tag", _TAGS[sign]

    def untagged(line: str) -> str:
        return tag.sub("", _PHRASE_OPENER.sub("", _LINE_ID.sub("", line)))

    if _are_characters(untagged(" ".join(content.head.rows[:50])).split()):
        return picked_lines(content, lambda line: "".join(untagged(line).split()))
    return picked_lines(content, untagged)


def _are_characters(words: list[str]) -> bool:
    return sum(len(word) <= 1 for word in words) >= 0.9 * len(words) > 0


def is_conll(content: Content, reading: Reading) -> bool:
    head = content.head
    rows = [_cells(row[:300]) for row in head.rows[:60] if not _is_comment(row)]
    if len(rows) < 2:
        return False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or count < 0.9 * len(rows):
        return False
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    has_sentences = bool(_BLANK_BETWEEN.search("\n".join(head.lines[: len(head.rows) + 1])))
    if width >= 8 and _is_numbered(rows):
        return "_" in rows[0] or has_sentences
    words = columns[_is_numbered(rows)]
    repeats = sum(word == following for word, following in pairwise(words))
    if max(map(len, words)) > 30 or len(rows) < FEWEST_WORDS or repeats > len(words) / 3:
        return False
    return any(_are_tags(cells, has_sentences) for cells in columns[1:])


def _are_tags(cells: tuple[str, ...], has_sentences: bool) -> bool:
    kinds = set(cells)
    if _share(_SPAN_TAG, cells) >= 0.95 and (len(kinds) > 1 or kinds == {"O"}):
        return has_sentences or kinds == {"O"} or any("-" in kind for kind in kinds)
    return has_sentences and _share(_KNOWN_TAG, cells) >= 0.8 and len(kinds) > 2


def _share(pattern: re.Pattern[str], cells: tuple[str, ...]) -> float:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) / len(cells)


def _cells(row: str) -> list[str]:
    return row.rstrip("\t ").split("\t") if "\t" in row else _CELL_BREAK.split(row.rstrip(" "))


def _is_comment(row: str) -> bool:
    """A `#` may be a word too, and then only its tags follow."""
    if row.startswith("#"):
        is_word = row[1:2] == " " and "=" not in row and _SPAN_TAG.fullmatch(row.split()[-1])
        return "\t" not in row and not is_word
    return row.startswith("-DOCSTART-")


def _is_numbered(rows: list[list[str]]) -> bool:
    numbers = [row[0] for row in rows]
    return all(map(_WORD_NUMBER.fullmatch, numbers)) and {"1", "2"} <= set(numbers[:5])


def read_conll(content: Content, reading: Reading) -> Iterator[Records]:
    rows = [_cells(row) for row in content.head.rows if not _is_comment(row)]
    is_numbered = _is_numbered(rows)
    firsts = [row[:2][-is_numbered] for row in rows]
    # Some sets follow each character with its place in its word.
    width = 1 if all(word[1:].isdigit() for word in firsts) else None
    by_character = _are_characters([word[:width] for word in firsts])
    content.detail = f"a {'character' if by_character else 'word'} on each line"
    picker, space = FieldPicker(content.source), "" if by_character else " "
    for line, block, last_line in content.record_blocks(_BLANK_LINE):
        for is_filled, group in groupby(block.split("\n"), lambda row: bool(row.strip(" \t"))):
            lines = list(group)
            if is_filled and (rows := [_cells(row) for row in lines if not _is_comment(row)]):
                # A range such as 1-2 repeats the words that follow, and 1.1 is not in the text.
                words = (
                    [row[:2][-1] for row in rows if row[0].isdigit()]
                    if is_numbered
                    else [row[0][:width] or " " for row in rows]
                )
                picker.add_text(line, space.join(words))
            line += len(lines)
        yield picker.take(last_line)
