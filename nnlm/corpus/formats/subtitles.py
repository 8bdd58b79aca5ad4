"""Subtitles and lyrics. A cue is a record. In SubRip and WebVTT its number is the line."""

import re
from collections.abc import Callable, Iterator

from nnlm.corpus.content import Content, Head
from nnlm.corpus.fields import FieldPicker, picked_lines
from nnlm.corpus.records import CORRUPT, Reading, Records, UnreadableFile

_TIME = r"\d++:\d\d(?:[:.,]\d++){,2}"
_TIMING = re.compile(rf"\s*{_TIME}(?:\s*-+>\s*|,(?=\d+:)){_TIME}")
_LYRIC_TIME = re.compile(
    rf"^\s*(?:\[{_TIME}(?: --> {_TIME})?\]\s*|\{{\d+\}}\{{\d*\}})+|[<\[]{_TIME}[>\]]"
)
_LYRIC_TAG = re.compile(r"\s*(?:\[[A-Za-z#_]+:[^\]]*\]\s*)+")
_STYLE = re.compile(r"<rt>[^<]*</rt>|</?(?:[ibus]|ruby|(?:font|lang|[cv])(?:[. ][^<>]*)?)>", re.I)
_WORD_TIME = re.compile(rf"<{_TIME}>")
_SSA_FIELDS = 10


def is_subtitles(content: Content, reading: Reading) -> bool:
    return _dialect(content.head) is not None


def _dialect(head: Head) -> str | None:
    first = head.rows[0].strip() if head.rows else ""
    if first.startswith("WEBVTT"):
        return "WebVTT"
    if any(row.strip().lower() in ("[script info]", "[events]") for row in head.rows[:3]):
        return "SubStation"
    if any(map(_TIMING.match, head.rows[:3])):
        return "SubRip"
    timed = sum(bool(_LYRIC_TIME.match(row)) for row in head.rows[:40])
    tags = timed and sum(bool(_LYRIC_TAG.fullmatch(row)) for row in head.rows[:40])
    return "timed lines" if timed + tags > 0.6 * len(head.rows[:40]) else None


def read(content: Content, reading: Reading) -> Iterator[Records]:
    content.detail = _dialect(content.head) or ""
    if content.detail == "SubStation":
        return picked_lines(content, _dialogue_reader())
    if content.detail == "timed lines":
        return picked_lines(content, _lyric)
    return _cues(content)


def _lyric(line: str) -> str | None:
    return None if _LYRIC_TAG.fullmatch(line) else _LYRIC_TIME.sub("", line)


def _dialogue_reader() -> Callable[[str], str | None]:
    """pysubs2 would take the fields for the usual ten, whatever the `Format` line says."""
    from pysubs2 import SSAEvent

    commas = _SSA_FIELDS - 1

    def text_of(line: str) -> str | None:
        nonlocal commas
        kind, _, fields = line.strip().partition(":")
        if kind == "Format" and fields.endswith("Text"):
            commas = fields.count(",")
        if kind != "Dialogue":
            return None
        event = SSAEvent(text=_balanced(fields.split(",", commas)[-1]))
        return None if event.is_drawing else event.plaintext

    return text_of


def _balanced(text: str) -> str:
    """Without braces that never close, from each of which pysubs2 would search to the end."""
    end = text.rfind("}") + 1
    return text[:end] + text[end:].replace("{", "")


def _cues(content: Content) -> Iterator[Records]:
    from pysubs2 import SSAFile

    text, is_vtt = content.whole_text(), content.detail == "WebVTT"
    # Captions that are timed word by word scroll, and so show each line in several cues.
    scrolls = is_vtt and "><c>" in text
    blocks = _vtt_cues(text) if is_vtt else [text]
    # pysubs2 takes a number on a cue's last line for that of the next cue, so each gets one.
    numbered = "".join(f"{block}\n\n0\n" for block in blocks)
    events = SSAFile.from_string(numbered, "vtt" if is_vtt else "srt", keep_html_tags=True)
    if not content.detail and not events and text.strip():
        raise UnreadableFile(CORRUPT, "it has no cue of SubRip, WebVTT, SubStation or LRC")
    picker, shown = FieldPicker(content.source), ""
    for number, event in enumerate(events, 1):
        event.text = _balanced(event.text)
        lines = _STYLE.sub("", event.plaintext).strip().split("\n")
        picker.add_text(number, "\n".join(lines[scrolls and lines[0].strip() == shown :]))
        shown = lines[-1].strip() or shown
    yield picker.take(len(events))


def _vtt_cues(text: str) -> Iterator[str]:
    """Without the notes, styles, names and word times, which pysubs2 would take for text."""
    for block in _WORD_TIME.sub("", text).split("\n\n"):
        lines = block.split("\n")
        if timings := [at for at, line in enumerate(lines) if _TIMING.match(line)]:
            yield "\n".join(lines[timings[0] :])
