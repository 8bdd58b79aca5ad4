"""All that decides how text is cut: the settings, with the content of the files that they name."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from nnlm.errors import NnlmError
from nnlm.ids.special import MAX_TOKEN_BYTES, SPECIAL_TOKENS, UNK
from nnlm.store.encodings import read_lines
from nnlm.store.location import Location
from nnlm.text.decoder_lexicon import read_lexicon

if TYPE_CHECKING:
    from nnlm.settings.corpus import TextSettings

RULES_NAME = "text-rules.json"
_FREQUENCY = re.compile(r"[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_COMMA_SEPARATED = re.compile(r"[^\0-\x7f][,，;]\s*\d+(?:[,，;]\s*[A-Za-z]*)?$")
JIEBA_TAGS = frozenset(
    "a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrfg nrt ns nt nw nz o p q r rg "  # noqa: SIM905
    "rr rz s t tg u ud ug uj ul uv uz v vd vg vi vn vq w x xc y z zg loc org per".split()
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
    links: bool = False
    """Stored rules that lack it cut a link at its symbols, and so must their run's queries."""
    learned_words: tuple[str, ...] = ()
    """Tokens that spell one of these are joined, last of all."""
    speech: bool = False
    lexicon: str = ""
    """A decoder's words, one on each line. As one string, they are quick to hash and to send."""
    unknown_word: str = SPECIAL_TOKENS[UNK]
    """As the lexicon spells it."""

    @property
    def words(self) -> list[str]:
        return self.lexicon.split("\n") if self.lexicon else []

    @classmethod
    def from_settings(cls, settings: "TextSettings") -> Self:
        stopwords = read_lines(Location.parse(settings.stopwords)) if settings.stopwords else []
        words, unknown = (
            read_lexicon(settings.lexicon) if settings.lexicon else ([], cls.unknown_word)
        )
        return cls(
            **settings.model_dump(exclude={"stopwords", "user_dict", "learn_words", "lexicon"}),
            lexicon="\n".join(words),
            unknown_word=unknown,
            stopwords=tuple(sorted({word.strip() for word in stopwords} - {""})),
            user_dict=_read_user_dict(settings.user_dict, phrases=settings.normalize),
        )

    @classmethod
    def read(cls, folder: Location) -> Self:
        """From the stage that stored them."""
        return cls.from_json((folder / RULES_NAME).read_json())

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        entries = tuple(Entry(*entry) for entry in fields["user_dict"])
        lists = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        return cls(**{**fields, **lists, "user_dict": entries})


def _read_user_dict(place: str | None, *, phrases: bool) -> tuple[Entry, ...]:
    entries = []
    for number, line in enumerate(read_lines(Location.parse(place)) if place else [], 1):
        if not (line := line.strip()):
            continue
        if not (entry := _parse_entry(line, phrases=phrases)):
            raise NnlmError(
                f"{place}, line {number}: cannot understand {line[:80]!r}. An entry is a word, "
                "then an optional whole-number frequency, then an optional tag, with spaces or "
                "tabs between them."
            )
        entries.append(entry)
    return tuple(entries)


def _parse_entry(line: str, *, phrases: bool) -> Entry | None:
    """A word may hold spaces, so the fields are taken off from the right."""
    if len(line.encode()) > MAX_TOKEN_BYTES or (phrases and _COMMA_SEPARATED.search(line)):
        return None
    word, tabbed, frequency = line, "\t" in line, None
    rest, last = _last_field(word)
    if rest and _is_tag(rest, last, tabbed=tabbed, phrases=phrases):
        word, (rest, last) = rest, _last_field(rest)
    if rest and _FREQUENCY.fullmatch(last):
        word, frequency, (rest, last) = rest, int(last), _last_field(rest)
    # A mistyped frequency, or a tag before its frequency.
    is_stray = _is_chinese(rest) and (_NUMBER.fullmatch(last) or last in JIEBA_TAGS)
    return None if is_stray or "\t" in word else Entry(" ".join(word.split()), frequency)


def _last_field(text: str) -> tuple[str, str]:
    *rest, last = text.rsplit(maxsplit=1)
    return "".join(rest), last


def _is_chinese(text: str) -> bool:
    return text[-1:] >= "\u2e80"


def _is_tag(before: str, field: str, *, tabbed: bool, phrases: bool) -> bool:
    """Tell `电池 NZ` and `Python n` from `Nova Max`, `维生素 C` and `iPhone 15 Pro`."""
    if _NUMBER.fullmatch(field):
        return False
    word, last = _last_field(before)
    is_lower, is_known = field.islower(), field.lower() in JIEBA_TAGS
    if word and _FREQUENCY.fullmatch(last):
        return tabbed or is_lower or is_known or _is_chinese(word) or not phrases
    if not (field.isascii() and field.isalpha()):
        return False
    if is_lower:
        return tabbed or is_known or _is_chinese(before) or not phrases
    return tabbed or (is_known and _is_chinese(before) and len(field) > 1)
