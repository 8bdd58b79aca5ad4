"""Reading any input file through the module of its format."""

from collections.abc import Iterator
from contextlib import suppress
from pkgutil import resolve_name

from nnlm.corpus.files import SourceFile
from nnlm.corpus.formats import FORMATS
from nnlm.corpus.records import CORRUPT, Reading, Records, Reject, UnreadableFile
from nnlm.corpus.splits import InputSplit, raw_blocks

CORRUPT_BYTES_PER_RECORD = 1024


def format_of(file: SourceFile, reading: Reading) -> str:
    return reading.format or file.named_format or "text"


def is_one_document(file: SourceFile, reading: Reading) -> bool:
    return reading.document == "file" and format_of(file, reading) == "text"


def split_file(file: SourceFile, reading: Reading, split_bytes: int) -> list[InputSplit]:
    count = -(-file.size // split_bytes)
    if count < 2 or file.compression or not FORMATS[format_of(file, reading)].splits_at_lines:
        return [InputSplit(file)]
    return [
        InputSplit(file, file.size * i // count, file.size * (i + 1) // count) for i in range(count)
    ]


def read_split(split: InputSplit, reading: Reading) -> Iterator[Records]:
    """Raises `UnreadableFile` if the texts that it gave must be thrown away, or `NotText`."""
    read = resolve_name(f"nnlm.corpus.formats.{FORMATS[format_of(split.file, reading)].reader}")
    last_line = rejected = 0
    try:
        for batch in read(split, reading):
            last_line = batch.last_line
            rejected += sum(reject.records for reject in batch.rejects)
            yield batch
    except EOFError:
        cut = Reject(last_line + 1, "truncated file", "the compressed data ends in this record")
        yield Records.of([], [], last_line + 1, [cut])
    except UnreadableFile as error:
        error.records = max((error.records or _records_in(split, error)) - rejected, 1)
        raise


def _records_in(split: InputSplit, error: UnreadableFile) -> int:
    """What an unreadable split weighs in the error budget: its lines, if they can be counted."""
    if error.reason == CORRUPT:
        return split.file.size // CORRUPT_BYTES_PER_RECORD
    newlines = returns = 0
    with suppress(EOFError, UnreadableFile):
        for block in raw_blocks(split):
            newlines, returns = newlines + block.count(b"\n"), returns + block.count(b"\r")
    return max(newlines, returns)
