"""Numbers, dates and units as they are said: in Chinese, or in English where a line has no Han."""

import re
import unicodedata

from nnlm.text.spoken_chinese import say_in_chinese
from nnlm.text.spoken_english import say_in_english

_HAS_DIGIT = re.compile("[0-9０-９]")
_HAS_HAN, _HAS_WORD = re.compile("[一-鿿]"), re.compile("[A-Za-z]{3}")
_WIDE = "０１２３４５６７８９％．－＋／～＄￥"
_HAS_WIDE = re.compile(f"[{_WIDE}]")


def spoken(text: str) -> str:
    """Punctuation stays, since it tells where sentences end."""
    return "\n".join(map(_spoken_line, text.split("\n"))) if _HAS_DIGIT.search(text) else text


def _spoken_line(line: str) -> str:
    line = _HAS_WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), line)
    is_english = not _HAS_HAN.search(line) and _HAS_WORD.search(line)
    return say_in_english(line) if is_english else say_in_chinese(line)
