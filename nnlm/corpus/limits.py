"""The largest input that is read. Past these, a run stops with a message."""

MAX_RECORD_BYTES = 64 << 20
MAX_TOKEN_BYTES = 4096
# A compressed file may pass either of these two, but not both.
MAX_EXPANDED_BYTES = 512 << 20
MAX_EXPANSION = 200
