"""The largest input that is read."""

from dataclasses import dataclass

from nnlm.errors import NnlmError

MAX_RECORD_BYTES = 64 << 20
# A compressed file may pass either of these two, but not both.
MAX_EXPANDED_BYTES = 256 << 20
MAX_EXPANSION = 200
MAX_ARCHIVE_DEPTH, MAX_HTML_DEPTH, MAX_SHEET_CELLS = 3, 5000, 50_000_000
# What a file whose records cannot be counted weighs in the error budget.
UNREADABLE_BYTES_PER_RECORD = 1024


def check_record_size(size: int, source: str) -> None:
    if size > MAX_RECORD_BYTES:
        raise NnlmError(
            f"{source} has a line or record of over {MAX_RECORD_BYTES >> 20} MB, which is the "
            "limit. Break it up, or leave the file out."
        )


def check_expansion(compressed: int, expanded: int, source: str) -> None:
    if expanded > max(MAX_EXPANDED_BYTES, MAX_EXPANSION * compressed):
        raise NnlmError(
            f"{source} expands to over {MAX_EXPANDED_BYTES >> 20} MB and over {MAX_EXPANSION} "
            "times its size, which is the limit. If it is real text, store it uncompressed."
        )


@dataclass
class Expansion:
    """All that has come out of one stored file, through however many layers."""

    source: str
    stored: int
    expanded: int = 0

    def add(self, size: int) -> None:
        self.expanded += size
        check_expansion(self.stored, self.expanded, self.source)
