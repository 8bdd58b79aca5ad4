"""The three tokens that open every vocabulary, and how a token spells a space."""

UNK, BOS, EOS = 0, 1, 2
SPECIAL_TOKENS = ("<unk>", "<s>", "</s>")
FIRST_WORD = len(SPECIAL_TOKENS)
TOKEN_SPACE = "▁"
