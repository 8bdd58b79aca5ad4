"""The `text` settings."""

from typing import Literal

from nnlm.section import Place, Section


class TextSettings(Section):
    tokenizer: Literal["jieba", "char", "whitespace"] = "jieba"
    """`whitespace` takes tokenized text as it is, with a sentence on each line."""
    normalize: bool = True
    """Fold full-width letters and digits, and keep words of any script, numbers and emoji whole.
    False gives exactly `jieba.lcut`'s tokens, less whitespace and control characters."""
    sentences: bool = True
    """Split at sentence punctuation. A line end always ends a sentence."""
    lowercase: bool = False
    """Put tokens in lower case."""
    simplify: bool = False
    """Convert traditional characters to simplified ones. Needs the `opencc` extra."""
    stopwords: Place | None = None
    """A file of words, one on each line, that leave the whole run."""
    user_dict: Place | None = None
    """A dictionary in jieba's format: a word, an optional frequency and an optional tag."""
