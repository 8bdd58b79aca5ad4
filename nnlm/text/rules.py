"""All that decides how text is cut: the settings, with the content of the files that they name."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from nnlm.corpus.encodings import read_lines
from nnlm.errors import NnlmError
from nnlm.store.location import Location

if TYPE_CHECKING:
    from nnlm.text.settings import TextSettings

_ENTRY = re.compile(r"(?P<word>.+?)(?:\s+(?P<frequency>[0-9]+)(?:\s+[A-Za-z_]\w*)?)?")
_LAST_FIELD = re.compile(r"(?P<word>.*\S)(?P<gap>\s+)(?P<field>\S+)")
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE]\d+)?")
_TAGS = frozenset(
    "a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrfg nrt ns nt nw nz o p q r rg "  # noqa: SIM905
    "rr rz s t tg u ud ug uj ul uv uz v vd vg vi vn vq w x xc y z zg".split()
)


class Entry(NamedTuple):
    word: str
    frequency: int | None


@dataclass(frozen=True, kw_only=True)
class TextRules:
    """Travels to executors and into the published run, which therefore need no other file."""

    tokenizer: str
    normalize: bool
    sentences: bool
    lowercase: bool
    simplify: bool
    stopwords: tuple[str, ...]
    user_dict: tuple[Entry, ...]

    @classmethod
    def from_settings(cls, settings: "TextSettings") -> Self:
        stopwords = read_lines(Location.parse(settings.stopwords)) if settings.stopwords else []
        return cls(
            **settings.model_dump(exclude={"stopwords", "user_dict"}),
            stopwords=tuple(sorted({word.strip() for word in stopwords} - {""})),
            user_dict=_read_user_dict(settings.user_dict, phrases=settings.normalize),
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        entries = tuple(Entry(*entry) for entry in fields["user_dict"])
        return cls(**{**fields, "stopwords": tuple(fields["stopwords"]), "user_dict": entries})


def _read_user_dict(place: str | None, *, phrases: bool) -> tuple[Entry, ...]:
    entries = []
    for number, line in enumerate(read_lines(Location.parse(place)) if place else [], 1):
        if not (match := _ENTRY.fullmatch(line.strip())):
            continue
        word, frequency = match["word"], match["frequency"]
        last = _LAST_FIELD.fullmatch(word)
        if last and not frequency and _is_tag(*last.groups(), phrases=phrases):
            word = last["word"]
        if _has_stray_field(word):
            raise NnlmError(
                f"{place}, line {number}: cannot understand {line.strip()!r}. An entry is a word, "
                "then an optional whole-number frequency, then an optional tag."
            )
        entries.append(Entry(" ".join(word.split()), int(frequency) if frequency else None))
    return tuple(entries)


def _is_tag(word: str, gap: str, field: str, *, phrases: bool) -> bool:
    """Tell `电池 NZ` and `Python n` from `Nova Max`, `维生素 C` and `machine learning`."""
    if not (field.isascii() and field.isalpha()):
        return False
    after_chinese = not word[-1].isascii()
    if field.islower():
        return field in _TAGS or after_chinese or not phrases or "\t" in gap
    return "\t" in gap or (after_chinese and len(field) > 1 and field.lower() in _TAGS)


def _has_stray_field(word: str) -> bool:
    """Whether a mistyped frequency, or a tag before its frequency, was left on the word."""
    last = _LAST_FIELD.fullmatch(word)
    if not last:
        return False
    looks_like_field = _NUMBER.fullmatch(last["field"]) or last["field"] in _TAGS
    return "\t" in word or bool(looks_like_field and not last["word"][-1].isascii())
