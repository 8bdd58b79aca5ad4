"""From tokens back to text, which tokenizing leaves without its spaces."""

from collections.abc import Iterable

import regex

from nnlm.ids.special import TOKEN_SPACE
from nnlm.text.rules import TextRules

_WORD = r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]"
# A space stays only where it parts two words of a script that has spaces, or a mark from such.
_NEEDLESS_SPACE = regex.compile(rf"(?<!{_WORD}|[,.;:?!%)\]]) | (?!{_WORD}|[(\[])", regex.V1)


def join_tokens(tokens: Iterable[str], rules: TextRules) -> str:
    """About as people write them, and so that `rules` cut the text into the same tokens again."""
    if rules.tokenizer == "whitespace":
        return " ".join(tokens)
    if rules.tokenizer == "char":
        return "".join(tokens)
    return _NEEDLESS_SPACE.sub("", " ".join(tokens)).replace(TOKEN_SPACE, " ")
