"""The input formats. Each is a module here with `read(piece, reading) -> Iterator[Records]`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    module: str
    extensions: tuple[str, ...]
    splits_at_lines: bool = False
    """Whether a reader can start at any line."""


FORMATS: dict[str, Format] = {
    "text": Format("text", (".txt", ".text"), splits_at_lines=True),
    "jsonl": Format("json_lines", (".jsonl", ".ndjson", ".jsonlines", ".jl"), splits_at_lines=True),
    "json": Format("json_array", (".json",)),
    "csv": Format("delimited", (".csv",)),
    "tsv": Format("delimited", (".tsv", ".tab")),
    "parquet": Format("parquet", (".parquet", ".parq", ".pq")),
}
