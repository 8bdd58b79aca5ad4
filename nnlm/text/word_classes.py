"""What part a word can play in a term, as far as jieba's tags and a list of English words tell."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.store.tables import as_numpy
from nnlm.text.lexicon import dictionary_words

MARK, NUMBER, PARTICLE, FUNCTION, MODIFIER, VERB, NOUN, OTHER = range(8)
"""A term holds none of the first three. A modifier is an adverb, a measure, a place or a time."""

_BY_TAG = {
    PARTICLE: "^u[jl]$",
    FUNCTION: "^[ucpry]",
    MODIFIER: "^[dmqft]",
    VERB: "^v$",
    NOUN: "^([nlj]|vn)",
}
_COPULAS = ["是", "有", "为"]
_ENGLISH_PARTICLES = """a an the is are was were be been being am has have had having do does did
    will would shall should can could may might must it its he she they we you his her their our
    your him them me my who whom whose which that this these those there"""
_ENGLISH_FUNCTION_WORDS = """of in on at to for from by with as and or but nor if so than then not
    no into onto over under about after before between through during while when where because
    although though until since against among within without such also both each some any all"""


def word_classes(words: pa.Array) -> np.ndarray:
    """Of `large_string` words."""
    listed = dictionary_words(("token", "tag"))
    listed = listed.filter(pc.is_in(listed["token"], words))
    tags = listed["tag"].take(pc.index_in(words, listed["token"].combine_chunks())).fill_null("")
    lowered = pc.utf8_lower(words)

    def among(others: list[str]) -> pa.Array:
        return pc.is_in(lowered, pa.array(others, words.type))

    rules = [
        (MARK, pc.invert(pc.match_substring_regex(words, r"[\p{L}\p{N}]"))),
        (MARK, pc.match_substring_regex(words, r"^<.*>$|://|@")),
        (NUMBER, pc.invert(pc.match_substring_regex(words, r"\p{L}"))),
        (PARTICLE, among(_ENGLISH_PARTICLES.split())),
        (FUNCTION, among(_ENGLISH_FUNCTION_WORDS.split() + _COPULAS)),
        *((kind, pc.match_substring_regex(tags, tag)) for kind, tag in _BY_TAG.items()),
    ]
    kinds, matches = zip(*rules, strict=True)
    return np.select(list(map(as_numpy, matches)), kinds, OTHER).astype(np.int8)
