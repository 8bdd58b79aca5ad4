"""JSON Lines: an object on each line."""

import json
from collections.abc import Iterator

from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.lines import line_lists
from nnlm.corpus.pieces import Piece
from nnlm.corpus.records import Reading, Records, Reject

# Scrapers leave raw tabs in strings, and what they meant is plain.
DECODER = json.JSONDecoder(strict=False)
BLANKS = " \t\0\x1a\xa0\u3000\ufeff"


def read(piece: Piece, reading: Reading) -> Iterator[Records]:
    picker, line = FieldPicker(piece.file.source, reading.text_field), 0
    for texts in line_lists(piece, reading.encoding):
        for text in texts:
            line += 1
            if not (text := text.strip(BLANKS)):
                continue
            try:
                if text[0] == "[" or text == "{":
                    raise ValueError("not an object on one line; try input.format = 'json'")
                record, end = DECODER.raw_decode(text)
                if end < len(text):
                    raise ValueError("more follows the first value")
            except (ValueError, RecursionError) as error:
                picker.rejects.append(broken_json(line, error))
            else:
                picker.add(line, record)
        yield picker.take(line)


def broken_json(line: int, error: Exception, records: int = 1) -> Reject:
    detail = "nested too deeply" if isinstance(error, RecursionError) else str(error)
    return Reject(line, "broken JSON", detail.partition(": line ")[0].removesuffix(" at"), records)
