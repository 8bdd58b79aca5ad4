"""A `.json` file: an array of objects, objects over several lines each, or JSON Lines."""

import re
from collections.abc import Iterator

from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.formats.json_lines import DECODER, broken_json, parse_lines
from nnlm.corpus.limits import MAX_RECORD_BYTES
from nnlm.corpus.lines import peek, read_line_batches
from nnlm.corpus.pieces import Piece
from nnlm.corpus.records import Reading, Records, UnreadableFile
from nnlm.errors import NnlmError

_SPANS_LINES = re.compile(r"\s*(\[|\{\s*\n)")
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")


def read(piece: Piece, reading: Reading) -> Iterator[Records]:
    picker = FieldPicker(piece.file.source, reading.text_field)
    first, batches = peek(read_line_batches(piece, reading.encoding))
    if not first or not _SPANS_LINES.match("".join(first.texts[:10].to_pylist())):
        yield from parse_lines(batches, picker)
        return
    text = _whole_text(batches, piece.file.source)
    line, counted, at = 1, 0, 0
    while (between := _BETWEEN_VALUES.match(text, at)) and (at := between.end()) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            record, at = DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            # Nothing marks where the next record starts, so all the rest is lost with this one.
            lost = max(text.count("{", at), 1)
            picker.rejects.append(broken_json(line, error)._replace(records=lost))
            break
        picker.add(line, record)
    yield picker.take(text.count("\n"))


def _whole_text(batches: Iterator[Records], source: str) -> str:
    lines, size = [], 0
    for batch in batches:
        for damage in batch.rejects:
            detail = f"line {damage.line}: {damage.detail}"
            raise UnreadableFile(damage.reason, detail)
        size += batch.texts.nbytes
        if size > MAX_RECORD_BYTES:
            raise NnlmError(
                f"{source} is one JSON value of over {MAX_RECORD_BYTES >> 20} MB, which is the "
                "limit. Save it as JSON Lines, which has none."
            )
        lines += batch.texts.to_pylist()
    return "".join(lines)
