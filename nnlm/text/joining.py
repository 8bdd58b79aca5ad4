"""From tokens back to text, which tokenizing leaves without its spaces."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
import regex

from nnlm.ids.special import TOKEN_SPACE
from nnlm.text.rules import TextRules

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
# A space stays only where it parts two words of a script that has spaces, or a mark from such.
_NEEDLESS_SPACE = regex.compile(rf"(?<!{_WORD}|[,.;:?!%)\]]) | (?!{_WORD}|[(\[])", regex.V1)


def join_tokens(tokens: Iterable[str], rules: TextRules) -> str:
    """About as people write them, and so that `rules` cut the text into the same tokens again."""
    if rules.tokenizer == "whitespace":
        return " ".join(tokens)
    if rules.tokenizer == "char":
        return "".join(tokens)
    return _NEEDLESS_SPACE.sub("", " ".join(tokens)).replace(TOKEN_SPACE, " ")


def continued(text: str, tokens: list[str], rules: TextRules) -> str:
    # Joined to the text's last character, which tells whether a space is due.
    last = [text[-1]] if text[-1:].strip() else []
    return text + join_tokens(last + tokens, rules)[len(last) :]


def join_words(phrases: pa.Array, spaced: bool) -> pa.Array:
    """Each list of words as one text. Unless `spaced`, the words are single characters."""
    texts = pc.binary_join(phrases, pa.scalar(" " * spaced, phrases.type.value_type))
    for needless in (f"([{_UNSPACED}]) ", f" ([{_UNSPACED}])"):
        texts = pc.replace_substring_regex(texts, needless, r"\1")
    return pc.replace_substring(texts, TOKEN_SPACE, " ")
