"""The three tokens that open every vocabulary, how a token spells a space, and two limits."""

from collections.abc import Iterable

UNK, BOS, EOS = 0, 1, 2
SPECIAL_TOKENS = ("<unk>", "<s>", "</s>")
FIRST_WORD = len(SPECIAL_TOKENS)
TOKEN_SPACE = "▁"
MAX_TOKEN_BYTES = 4096
# No model may look further back, since scoring carries just this much from batch to batch.
LONGEST_CONTEXT = 1024
# How lexicons and other people's models spell `<unk>`, in lower case, the surest first.
_UNKNOWN_SPELLINGS = ("<unk>", "[unk]", "<oov>", "<spoken_noise>")


def unknown_word(words: Iterable[str]) -> str:
    """The one of these words that stands for all others, or else `<unk>`."""
    marked = sorted(word for word in words if word.startswith(("<", "[")))
    spellings = {word.lower(): word for word in marked}
    return next(filter(None, map(spellings.get, _UNKNOWN_SPELLINGS)), SPECIAL_TOKENS[UNK])
