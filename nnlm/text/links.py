"""Links, e-mail addresses and @names in ASCII, each sealed as one token."""

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.text.characters import ALPHANUMERIC, JOINED, LETTER, SEALED

AT, COLON, DOT, SLASH, HYPHEN, UNDERSCORE, PLUS, OPENER, CLOSER, EQUALS = map(ord, "@:./-_+()=")
# Far enough below the limit on a token that a longer link does not cost its record.
LONGEST_LINK, LONGEST_NAME = 2000, 64
_WWW = int.from_bytes(b"www")
_ENDINGS = b".com .cn .org .net .edu .gov .io .tv .me .ly .cc .hk .tw .uk"
_DOMAINS = np.array([int.from_bytes(ending) for ending in _ENDINGS.split()])
_IN_LINK = np.array([code > 32 and chr(code) not in '"<>[]{}|\\^`\x7f' for code in range(128)])


@inline
def may_be_in_link(chars: np.ndarray, at: int) -> bool:
    """Whether `seal_link` has anything to look at. Most symbols get no further than this."""
    char = chars[at]
    return char in (AT, SLASH) or (char == DOT and chars[at - 1] | 32 == _WWW & 0xFF)


@kernel
def seal_link(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, at: int) -> bool:
    """Whether the `@`, the `/` or the dot after `www` is part of one."""
    start = end = at
    if chars[at] == AT:
        start, end = _address(chars, kinds, at)
    elif (
        chars[at - 1] == COLON
        and chars[at + 1] == SLASH
        and _is_ascii(chars, kinds, at - 2, LETTER)
    ):
        start, end = _word_start(marks, at - 2), _link_end(chars, kinds, at + 2, at)
    elif marks[at - 1] & JOINED:
        start = _word_start(marks, at - 1)
        if _is_www(chars, start, at) if chars[at] == DOT else _ends_in_domain(chars, start, at):
            end = _link_end(chars, kinds, at + 1, at)
    if end <= at:
        return False
    for inside in range(start, end):
        marks[inside] |= SEALED | JOINED * (inside > start)
    return True


@inline
def _is_ascii(chars: np.ndarray, kinds: np.ndarray, at: int, kind: int) -> bool:
    return chars[at] < 128 and kinds[chars[at]] & kind != 0


@inline
def _word_start(marks: np.ndarray, at: int) -> int:
    start = at
    while marks[start] & JOINED and at - start < LONGEST_LINK:
        start -= 1
    return start


@inline
def _is_www(chars: np.ndarray, start: int, dot: int) -> bool:
    return (
        dot - start == 3
        and (chars[start] << 16 | chars[start + 1] << 8 | chars[start + 2]) | 0x202020 == _WWW
    )


@inline
def _ends_in_domain(chars: np.ndarray, start: int, slash: int) -> bool:
    ending = 0
    for back in range(min(slash - start - 1, 4)):
        ending |= min(int(chars[slash - 1 - back]), 128) << 8 * back
        for index in range(len(_DOMAINS)):
            if _DOMAINS[index] == ending:
                return True
    return False


@inline
def _link_end(chars: np.ndarray, kinds: np.ndarray, start: int, nothing: int) -> int:
    """Without the punctuation that follows it, or a bracket that opened before it."""
    end, depth = nothing, 0
    for at in range(start, start + LONGEST_LINK):
        char = chars[at]
        depth += (char == OPENER) - (char == CLOSER)
        if char >= 128 or not _IN_LINK[char] or depth < 0:
            break
        if not depth and (
            kinds[char] & ALPHANUMERIC or char in (SLASH, CLOSER, EQUALS, UNDERSCORE)
        ):
            end = at + 1
    return end


@inline
def _address(chars: np.ndarray, kinds: np.ndarray, sign: int) -> tuple[int, int]:
    """An e-mail address needs a dot in its domain, so 4K@60Hz is none."""
    start = end = sign
    has_domain = False
    for at in range(sign + 1, sign + 1 + LONGEST_NAME):
        if _is_ascii(chars, kinds, at, ALPHANUMERIC) or chars[at] == UNDERSCORE:
            has_domain |= chars[at - 1] == DOT and kinds[chars[at]] & LETTER != 0
            end = at + 1
        elif chars[at] not in (DOT, HYPHEN) or end != at:
            break
    if not kinds[chars[sign - 1]] & ALPHANUMERIC and not (
        has_domain and chars[sign - 1] == UNDERSCORE
    ):
        is_name = _is_ascii(chars, kinds, sign + 1, LETTER) or chars[sign + 1] == UNDERSCORE
        return sign, end if is_name else sign
    for at in range(sign - 1, sign - 1 - LONGEST_NAME, -1):
        if _is_ascii(chars, kinds, at, ALPHANUMERIC):
            start = at
        elif chars[at] not in (DOT, HYPHEN, UNDERSCORE, PLUS) or chars[at] == chars[at + 1]:
            break
    return start, end if has_domain else sign
