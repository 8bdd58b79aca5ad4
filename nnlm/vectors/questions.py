"""Reads evaluation files as they are published: similarities, analogies and pairs of texts."""

import math
from collections.abc import Callable
from functools import partial

from nnlm.errors import NnlmError
from nnlm.ids.special import TOKEN_SPACE
from nnlm.store.encodings import read_lines
from nnlm.store.location import Location

Pair = tuple[list[str], float]

NOT_A_QUESTION = ("#", ":", "//")


def read_pairs(file: str) -> tuple[list[Pair], list[int]]:
    """Word pairs with their ratings, and the numbers of the lines that were not understood."""
    return _read(file, partial(_in_any_layout, _pair), "two words and a rating")


def read_analogies(file: str) -> tuple[list[list[str]], list[int]]:
    """Words `a b c d` where a : b = c : d, and the numbers of the lines not understood."""
    return _read(file, partial(_in_any_layout, _analogy), "four words")


def read_text_pairs(file: str) -> tuple[list[list[str]], list[int]]:
    """Each better text with its worse one, and the numbers of the lines not understood."""
    expected = "a better text, a tab and a worse text"
    pairs, skipped = _read(file, _text_pair, expected, comments=())  # A hashtag may open a text.
    are_names = ["".join(pair).isascii() and "".join(pair).isidentifier() for pair in pairs]
    has_header = are_names[0] and not any(are_names[1:]) and len(pairs) > 1
    return pairs[has_header:], skipped


def _read[Question](
    file: str,
    parse: Callable[[str], Question | None],
    expected: str,
    comments: tuple[str, ...] = NOT_A_QUESTION,
) -> tuple[list[Question], list[int]]:
    location = Location.parse(file)
    if not location.info().is_file:
        raise NnlmError(f"There is no file {file}. Name one with {expected} on each line.")
    questions, skipped = [], []
    for number, line in enumerate(map(str.strip, read_lines(location)), 1):
        if not line or line.startswith(comments):
            continue
        if question := parse(line):
            questions.append(question)
        else:
            skipped.append(number)
    if not questions:
        raise NnlmError(f"No line of {file} has {expected}, and nothing else.")
    return questions, skipped


def _in_any_layout[Question](
    parse: Callable[[list[str]], Question | None], line: str
) -> Question | None:
    return parse(_fields(line, "\t")) or parse(line.split()) or parse(_fields(line, ","))


def _text_pair(line: str) -> list[str] | None:
    texts = [text for text in line.split("\t") if text.strip()]
    return texts if len(texts) == 2 else None


def _fields(line: str, separator: str) -> list[str]:
    return [TOKEN_SPACE.join(field.split()) for field in line.split(separator) if field.strip()]


def _pair(fields: list[str]) -> Pair | None:
    """The rating is the first number after the words: some sets put a word class between."""
    ratings = [rating for rating in map(_number, fields[2:]) if math.isfinite(rating)]
    return (fields[:2], ratings[0]) if ratings else None


def _analogy(fields: list[str]) -> list[str] | None:
    return fields if len(fields) == 4 else None


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return math.nan
