"""The input formats. Each has a function here, `read(split, reading) -> Iterator[Records]`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    reader: str
    extensions: tuple[str, ...]
    splits_at_lines: bool = False
    """Whether a reader can start at any line."""


FORMATS: dict[str, Format] = {
    "text": Format("text:read", (".txt", ".text"), splits_at_lines=True),
    "jsonl": Format(
        "json:read_lines", (".jsonl", ".ndjson", ".jsonlines", ".jl"), splits_at_lines=True
    ),
    "json": Format("json:read", (".json",)),
    "csv": Format("delimited:read", (".csv",)),
    "tsv": Format("delimited:read", (".tsv", ".tab")),
    "parquet": Format("parquet:read", (".parquet", ".parq", ".pq")),
}
