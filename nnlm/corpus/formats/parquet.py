"""Parquet: each row is a record, and its number stands for the line."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.pieces import BLOCK_BYTES, Piece, open_file
from nnlm.corpus.records import Reading, Records, UnreadableFile, missing_field

BATCH_ROWS = 256


def read(piece: Piece, reading: Reading) -> Iterator[Records]:
    picker = FieldPicker(piece.file.source, reading.text_field)
    line = 0
    with open_file(piece.file) as stream:
        try:
            file = pq.ParquetFile(stream, buffer_size=BLOCK_BYTES, pre_buffer=False)
            names = [file.schema.column(index).path for index in range(len(file.schema))]
            columns = [
                name for name in reading.text_field if name in names + file.schema_arrow.names
            ]
            if not columns:
                detail = missing_field(reading.text_field, names)
                raise UnreadableFile("missing field", detail, file.metadata.num_rows)
            for batch in file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
                for row in batch.to_pylist():
                    line += 1
                    picker.add(line, row)
                if picker.characters > BLOCK_BYTES:
                    yield picker.take(line)
        except (pa.ArrowInvalid, OSError, UnicodeDecodeError) as error:
            raise UnreadableFile("corrupt file", f"not valid Parquet: {error}", line) from None
    yield picker.take(line)
