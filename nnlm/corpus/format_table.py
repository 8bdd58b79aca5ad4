"""Every input format, with its extensions and its functions in `formats/`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    title: str
    reader: str
    """`module:function`. A module is imported only once a file needs it."""
    extensions: tuple[str, ...] = ()
    test: str | None = None
    splits_at_lines: bool = False
    """Whether a reader can start at any line."""
    is_running_text: bool = False
    """Whether `input.document = "file"` applies."""
    is_binary: bool = False


# Those with a test stand in the order in which they are tried.
FORMATS: dict[str, Format] = {
    "jsonl": Format(
        "JSON Lines",
        "json:read_lines",
        (".jsonl", ".ndjson", ".jsonlines", ".jl"),
        "json:is_json_lines",
        splits_at_lines=True,
    ),
    "json": Format("JSON", "json:read", (".json",), "json:is_json"),
    "dump": Format("a dump of <doc> blocks", "dump:read", (), "dump:is_dump", splits_at_lines=True),
    "html": Format("HTML", "html:read", (".html", ".htm", ".xhtml", ".shtml"), "html:is_page"),
    "subtitles": Format(
        "subtitles", "subtitles:read", (), "subtitles:is_subtitles", is_running_text=True
    ),
    "conll": Format(
        "CoNLL",
        "tagged:read_conll",
        (),
        "tagged:is_conll",
        splits_at_lines=True,
        is_running_text=True,
    ),
    "tagged": Format(
        "tagged words",
        "tagged:read",
        (),
        "tagged:is_tagged",
        splits_at_lines=True,
        is_running_text=True,
    ),
    "csv": Format("CSV", "delimited:read", (".csv",), "delimited:is_table"),
    "columns": Format(
        "text in columns",
        "columns:read",
        (),
        "columns:has_columns",
        splits_at_lines=True,
        is_running_text=True,
    ),
    "wrapped": Format(
        "wrapped paragraphs", "wrapped:read", (), "wrapped:is_wrapped", is_running_text=True
    ),
    "text": Format(
        "plain text", "text:read", (".txt", ".text"), splits_at_lines=True, is_running_text=True
    ),
    "tsv": Format("TSV", "delimited:read", (".tsv", ".tab")),
    "xlsx": Format("a workbook", "workbook:read", (".xlsx", ".xlsm"), is_binary=True),
    "parquet": Format(
        "Parquet", "columnar:read_parquet", (".parquet", ".parq", ".pq"), is_binary=True
    ),
    "arrow": Format(
        "Arrow", "columnar:read_arrow", (".arrow", ".arrows", ".feather"), is_binary=True
    ),
}
# `input.columns` and `input.unwrap` decide on these, even under `input.format = "text"`.
TEXT_LAYOUTS = ("columns", "wrapped")
