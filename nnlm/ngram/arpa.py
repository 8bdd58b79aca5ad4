"""The model's rows as ARPA text.

Every number takes nine bytes. The size of any rows' text is thus known before it is written, and
tasks can write their shares of one file at the same time. A back-off weight of 1 is left out.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import copy_16_bytes, inline, kernel
from nnlm.arrays.strings import string_buffers
from nnlm.ids.special import UNK
from nnlm.ngram.model_tables import ModelPart, ModelRows, model_parts
from nnlm.store.record import Built
from nnlm.store.results import NgramModel

NUMBER_BYTES = 9
FOOTER = b"\n\\end\\\n"
CHUNK_ROWS = 1 << 14  # Their text stays in the cache until it is written.
_SLOT = 16
_NEARLY_ONE = np.nextafter(np.float32(1), np.float32(0))
TAB, NEWLINE, BLANK, MINUS, DOT, ZERO = b"\t\n -.0"


def header(rows_by_order: list[int]) -> bytes:
    counts = "".join(f"ngram {order}={rows}\n" for order, rows in enumerate(rows_by_order, 1))
    return f"\\data\\\n{counts}".encode()


def heading(order: int) -> bytes:
    return f"\n\\{order}-grams:\n".encode()


def frame_bytes(rows_by_order: list[int]) -> int:
    """Of all that is not an n-gram."""
    headings = map(heading, range(1, len(rows_by_order) + 1))
    return len(b"".join([header(rows_by_order), *headings, FOOTER]))


def text_bytes(part: ModelPart) -> int:
    numbers = part.rows + part.backoffs
    return part.token_bytes + part.rows * part.order + numbers * (NUMBER_BYTES + 1)


def measured_part(rows: ModelRows, task: int, lengths: np.ndarray) -> ModelPart:
    """`lengths` has the bytes of each word."""
    token_bytes = sum(_total_length(column, lengths) for column in rows.words)
    backoffs = int(np.count_nonzero(rows.log_backoffs))
    return ModelPart(len(rows.words), task, len(rows.log_probs), token_bytes, backoffs)


def as_written(backoffs: np.ndarray, has_rows: np.ndarray | bool) -> np.ndarray:
    """Never quite 1 for a context that has rows, since SRILM drops those if it finds no weight."""
    return np.where((backoffs == 1) & has_rows, _NEARLY_ONE, backoffs)


@kernel
def _total_length(words: np.ndarray, lengths: np.ndarray) -> int:
    total = 0
    for word in words:
        total += lengths[np.uint32(word)]
    return total


class ArpaWriter:
    def __init__(self, tokens: pa.Array, unknown_words: float = 1) -> None:
        """`<unk>` is written as one of the `unknown_words` that the model counted as one."""
        self._log_unknown = np.float32(np.log10(unknown_words))
        data, offsets = string_buffers(tokens.cast(pa.large_string()))
        self._spellings = (_slots(data, offsets), data, offsets)
        self._longest = int(np.diff(offsets).max())

    def lines(self, rows: ModelRows) -> Iterator[np.ndarray]:
        """Each chunk of bytes is good until the next one is asked for."""
        order = len(rows.words)
        text = np.empty(CHUNK_ROWS * (order * (self._longest + 1) + 2 * _SLOT), np.uint8)
        for start in range(0, len(rows.log_probs), CHUNK_ROWS):
            chunk = rows.take(slice(start, start + CHUNK_ROWS))
            numbers = np.stack(chunk[1:])
            numbers[0] -= self._log_unknown * (chunk.words[-1] == UNK)
            yield text[: _format(np.stack(chunk.words), numbers, self._spellings, text)]


def model_text(model: Built[NgramModel], writer: ArpaWriter) -> Iterator[bytes | np.ndarray]:
    """The whole file in order, for one process to write."""
    parts, highest = model_parts(model), model.result.order
    yield header(model.result.rows)
    for order in range(1, len(model.result.rows) + 1):
        yield heading(order)
        for part in parts:
            if part.order == order:
                yield from writer.lines(ModelRows.read(model.folder, part, highest))
    yield FOOTER


@kernel
def _slots(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each token and a blank in a slot whose last byte is their length, or 0 if they do not fit."""
    slots = np.zeros((len(offsets) - 1, _SLOT), np.uint8)
    for word in range(len(slots)):
        length = offsets[word + 1] - offsets[word]
        if length < _SLOT - 1:
            for at in range(length):
                slots[word, at] = data[offsets[word] + at]
            slots[word, length], slots[word, -1] = BLANK, length + 1
    return slots.ravel()


@kernel
def _format(
    words: np.ndarray, numbers: np.ndarray, spellings: tuple[np.ndarray, ...], text: np.ndarray
) -> int:
    slots, data, offsets = spellings
    at = 0
    for row in range(words.shape[1]):
        at = _write_number(numbers[0, row], text, at, TAB)
        for place in range(len(words)):
            word = np.uint32(words[place, row])
            copy_16_bytes(text, at, slots, word * _SLOT)
            length = slots[np.uint64(word * _SLOT + _SLOT - 1)]
            at += length
            if length == 0:
                for byte in range(offsets[word], offsets[word + 1]):
                    text[at], at = data[byte], at + 1
                text[at], at = BLANK, at + 1
        text[np.uint64(at - 1)] = TAB if numbers[1, row] else NEWLINE
        if numbers[1, row]:
            at = _write_number(numbers[1, row], text, at, NEWLINE)
    return at


_TRIPLES = np.frombuffer("".join(f"{n:03d} " for n in range(1000)).encode(), np.uint8).reshape(
    -1, 4
)


@inline
def _write_number(value: float, text: np.ndarray, at: int, after: int) -> int:
    """As -1.234567, or from -10 on as -12.34567. A positive one has 0 for its sign."""
    digits = np.uint32(min(abs(np.float64(value)), 99.0) * 1e6 + 0.5)
    is_long = digits >= 10_000_000
    digits = np.uint32(digits // 10) if is_long else digits
    whole, upper, lower = digits // 1_000_000, digits // 1000 % 1000, digits % 1000
    start = np.uint64(at)
    text[start], text[start + np.uint64(1)] = ZERO if value > 0 else MINUS, ZERO + whole
    for place in range(3):
        text[start + np.uint64(3 + place)] = _TRIPLES[np.uint32(upper), place]
        text[start + np.uint64(6 + place)] = _TRIPLES[np.uint32(lower), place]
    text[start + np.uint64(2)] = DOT
    if is_long:
        text[at + 2], text[at + 3] = text[at + 3], DOT
    text[start + np.uint64(NUMBER_BYTES)] = after
    return at + NUMBER_BYTES + 1
