"""A decoder's word list: Kaldi's `lexicon.txt` and `words.txt`, CMUdict, or a word on each line."""

import re

from nnlm.errors import NnlmError
from nnlm.ids.special import MAX_TOKEN_BYTES, SPECIAL_TOKENS, unknown_word
from nnlm.store.encodings import read_lines
from nnlm.store.location import Location

# The symbols of a decoding graph, silence, and CMUdict's comments.
_NO_WORD = re.compile(r"#\d+|(?i:<eps>|<blk>|<blank>|!sil|<sil>)|SIL|;;;.*")
_PRONUNCIATION_NUMBER = re.compile(r"(?<=.)\(\d+\)$")


def read_lexicon(place: str) -> tuple[list[str], str]:
    """Its words, each once and in its order, and how it spells the unknown word."""
    fields = [line.split(None, 1)[:1] for line in read_lines(Location.parse(place))]
    for number, field in enumerate(fields, 1):
        if field and len(field[0].encode()) > MAX_TOKEN_BYTES:
            raise NnlmError(f"{place}, line {number}: a word may hold {MAX_TOKEN_BYTES} bytes.")
    listed = [_PRONUNCIATION_NUMBER.sub("", field[0]) for field in fields if field]
    if not (words := spoken_words(listed)):
        raise NnlmError(f"text.lexicon: {place} has no words.")
    return words, unknown_word(listed)


def spoken_words(listed: list[str]) -> list[str]:
    special = {*SPECIAL_TOKENS, unknown_word(listed)}
    return [w for w in dict.fromkeys(listed) if w not in special and not _NO_WORD.fullmatch(w)]
