"""What part a word can play in a phrase, by jieba's tags and a list of English words."""

import re
from functools import cache

import pyarrow.compute as pc

from nnlm.text.lexicon import dictionary_words

MARK, NUMBER, PARTICLE, FUNCTION, MODIFIER, VERB, NOUN, OTHER = range(8)
"""A term holds none of the first three. A modifier is an adverb, a measure, a place or a time."""

_BY_TAG = {
    PARTICLE: "u[jl]$",
    FUNCTION: "[ucpry]",
    MODIFIER: "[dmqft]",
    VERB: "v$",
    NOUN: "([nlj]|vn)",
}
_NO_WORD = re.compile(r"^<.*>$|://|@")
_COPULAS = ["是", "有", "为"]
_ENGLISH_PARTICLES = """a an the is are was were be been being am has have had having do does did
    will would shall should can could may might must it its he she they we you his her their our
    your him them me my who whom whose which that this these those there"""
_ENGLISH_FUNCTION_WORDS = """of in on at to for from by with as and or but nor if so than then not
    no into onto over under about after before between through during while when where because
    although though until since against among within without such also both each some any all"""


def word_class(word: str) -> int:
    if not any(map(str.isalnum, word)) or _NO_WORD.search(word):
        return MARK
    if not any(map(str.isalpha, word)):
        return NUMBER
    return _listed().get(word if word.isupper() and len(word) > 1 else word.lower(), OTHER)


def is_name(word: str) -> bool:
    """Of a person or a place."""
    return len(word) > 1 and word in _names()


@cache
def _names() -> set[str]:
    table = dictionary_words(("token", "tag"))
    return set(table["token"].filter(pc.match_substring_regex(table["tag"], "^n[rs]")).to_pylist())


@cache
def _listed() -> dict[str, int]:
    table = dictionary_words(("token", "tag"))
    tags = table["tag"].combine_chunks().dictionary_encode()
    kinds = [
        next((kind for kind, pattern in _BY_TAG.items() if re.match(pattern, tag)), OTHER)
        for tag in tags.dictionary.to_pylist()
    ]
    classes = map(kinds.__getitem__, tags.indices.to_pylist())
    return (
        dict(zip(table["token"].to_pylist(), classes, strict=True))
        | dict.fromkeys(_ENGLISH_FUNCTION_WORDS.split() + _COPULAS, FUNCTION)
        | dict.fromkeys(_ENGLISH_PARTICLES.split(), PARTICLE)
    )
