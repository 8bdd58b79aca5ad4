"""Dumps of `<doc>` blocks, as WikiExtractor, Sogou and TREC write them. Each block is a record.

They are not XML: there is no root, and a `&` or `<` in the text stands bare.
"""

import html
import re
from collections.abc import Iterator

from nnlm.corpus.content import Content
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.records import MISSING_FIELD, Reading, Records, Reject, missing_field

_START = re.compile(r"\s*+(?:<(?!doc[\s>])[^<>]*+>\s*+){,3}<doc[\s>]", re.IGNORECASE)
_OPENING_LINE = re.compile(rb"\n[ \t]*+<(?i:doc)[\s>]")
_OPENING_TAG = re.compile(r"""<(?i:doc)(?:>|\s(?:[^\n<]*?["']\s*>|[^<>]*+>))""")
_CLOSING_TAG = re.compile(r"</(?i:doc)>")
_TITLE = re.compile(r'\stitle="(.*?)"(?=\s*>|\s+\w+=)')
_ATTRIBUTE = re.compile(r'\s(\w++)="(.*?)"(?=\s*>|\s+\w+=)')
# Not a text that starts with HTML.
_HAS_ELEMENTS = re.compile(r"\s*<(?!(?:[abip]|br|div|h\d|span|ul)[\s>])[a-z_][\w-]*[\s>]", re.I)
_ELEMENT = re.compile(r"<([A-Za-z_][\w-]*+)(?:\s[^<>]*+)?(?<!/)>")
_TEXT_ELEMENT = re.compile(r"\w*(title|content|text|body)|headline|hl|abstract|summary|seg|p")
_ONLY_TAGS = re.compile(r"(?:\s*+<[^<>]*+>)*+\s*+")
_HEADING = re.compile("</?h1>")
_SOGOU_LINE_BREAK = "\ue40c"


def is_dump(content: Content, reading: Reading) -> bool:
    return bool(_START.match(content.head.text))


def read(content: Content, reading: Reading) -> Iterator[Records]:
    picker = FieldPicker(content.source, keeps_rows=content.keeps_rows)
    wanted = reading.field_names
    for line, block, last_line in content.record_blocks(_OPENING_LINE):
        tags, counted = list(_OPENING_TAG.finditer(block)), 0
        ends = [*(tag.start() for tag in tags), len(block)]
        _add_stray(picker, line, block[: ends[0]])
        for tag, end in zip(tags, ends[1:], strict=True):
            line, counted = line + block.count("\n", counted, tag.start()), tag.start()
            body, *after = _CLOSING_TAG.split(block[tag.end() : end], 1)
            row = _fields(tag[0], body) if picker.keeps_rows else {}
            if not _HAS_ELEMENTS.match(body):
                picker.add_text(line, _with_title(tag[0], _unescaped(body.strip())), row)
            elif texts := [text for name, text in _elements(body) if _is_wanted(name, wanted)]:
                picker.add_text(line, _unescaped("\n".join(texts)), row)
            else:
                detail = missing_field(wanted, [name for name, _ in _elements(body)])
                picker.set_aside(Reject(line, MISSING_FIELD, detail), row)
            _add_stray(picker, line, "".join(after))
        yield picker.take(last_line, set(wanted))


def _fields(tag: str, body: str) -> dict[str, str]:
    """The block's attributes, and its elements or else its text."""
    fields = dict(_ATTRIBUTE.findall(tag))
    for name, text in _elements(body) if _HAS_ELEMENTS.match(body) else [("text", body.strip())]:
        fields[name] = f"{fields[name]}\n{text}" if name in fields else text
    return fields


def _add_stray(picker: FieldPicker, line: int, text: str) -> None:
    """Text outside any block, as where a dump was cut into files by size."""
    if not _ONLY_TAGS.fullmatch(text):
        picker.add_text(line, _CLOSING_TAG.sub("", text))


def _unescaped(text: str) -> str:
    """The dump escapes the tags in its text, which are then markup like any other."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace(_SOGOU_LINE_BREAK, "\n")


def _with_title(tag: str, body: str) -> str:
    """Most extractors repeat it as the first line, perhaps in markup of its own."""
    title = _TITLE.search(tag)
    first_line = html.unescape(_HEADING.sub("", body[:2000].partition("\n")[0])).strip(" .")
    if not title or html.unescape(title[1]).strip(" .") == first_line:
        return body
    return f"{title[1]}\n{body}"


def _elements(body: str) -> Iterator[tuple[str, str]]:
    """The outermost ones. One that is never closed ends at the next tag."""
    at, unclosed = 0, set()
    while tag := _ELEMENT.search(body, at):
        at = -1 if tag[1] in unclosed else body.find(f"</{tag[1]}>", tag.end())
        if at < 0:
            unclosed.add(tag[1])
            at = following.start() if (following := _ELEMENT.search(body, tag.end())) else len(body)
        text = body[tag.end() : at].strip()
        yield tag[1].lower(), text.removeprefix("<![CDATA[").removesuffix("]]>")


def _is_wanted(name: str, wanted: list[str]) -> bool:
    if wanted == ["text"]:
        return bool(_TEXT_ELEMENT.fullmatch(name))
    return name in map(str.lower, wanted)
