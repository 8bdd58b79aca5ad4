"""The three tokens that open every vocabulary, how a token spells a space, and two limits."""

UNK, BOS, EOS = 0, 1, 2
SPECIAL_TOKENS = ("<unk>", "<s>", "</s>")
FIRST_WORD = len(SPECIAL_TOKENS)
TOKEN_SPACE = "▁"
MAX_TOKEN_BYTES = 4096
# No model may look further back, since scoring carries just this much from batch to batch.
LONGEST_CONTEXT = 1024
