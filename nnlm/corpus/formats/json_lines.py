"""JSON Lines: an object on each line."""

import json
from collections.abc import Iterable, Iterator

from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.lines import numbered, read_line_batches
from nnlm.corpus.pieces import Piece
from nnlm.corpus.records import Reading, Records, Reject

# Scrapers leave raw tabs in strings, and what they meant is plain.
DECODER = json.JSONDecoder(strict=False)


def read(piece: Piece, reading: Reading) -> Iterator[Records]:
    picker = FieldPicker(piece.file.source, reading.text_field)
    return parse_lines(read_line_batches(piece, reading.encoding), picker)


def parse_lines(batches: Iterable[Records], picker: FieldPicker) -> Iterator[Records]:
    for batch in batches:
        picker.rejects += batch.rejects
        for line, text in numbered(batch):
            if not (text := text.lstrip("\ufeff").strip()):
                continue
            try:
                picker.add(line, DECODER.decode(text))
            except (ValueError, RecursionError) as error:
                picker.rejects.append(broken_json(line, error))
        yield picker.take(batch.last_line)


def broken_json(line: int, error: Exception) -> Reject:
    too_deep = isinstance(error, RecursionError)
    return Reject(line, "broken JSON", "nested too deeply" if too_deep else str(error))
