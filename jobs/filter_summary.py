"""The closing summary of a filter: what went and why, and how the rest ranks."""

from collections.abc import Iterator

from jobs.corpus_summary import SHOWN, describe_layout, many
from jobs.filter_job import FilterOutcome


def describe_filter(outcome: FilterOutcome) -> Iterator[str]:
    from rich.filesize import decimal

    found = outcome.result
    files = f"{many(found.files, 'file')} ({decimal(found.bytes)})"
    yield f"Read {many(found.rows, 'row')} from {files}."
    yield from (f"  {describe_layout(layout)}" for layout in found.layouts[:SHOWN])
    yield from (f"  Damaged: {example}" for example in found.rejected_examples[:SHOWN])
    yield from (f"  Skipped {file['source']}: {file['reason']}" for file in found.skipped[:SHOWN])

    kept = found.rows - sum(found.dropped.values())
    yield f"Kept {kept:,} ({kept / found.rows:.1%}), and dropped {found.rows - kept:,}."
    for reason, count in found.dropped.items():
        text = found.dropped_examples[reason]["text"]
        example = f"  {text!r}" if text else ""
        yield f"  {reason:<20}{count:>13,}{count / found.rows:>7.1%}{example}"
    if outcome.keep and kept < round(outcome.keep * found.rows):
        yield f"That is less than the share of {outcome.keep:g}, since junk and copies never stay."

    if found.levels:
        yield f"The rows that are neither junk nor copies, by adjusted bits under {found.model}:"
    for share, row in found.levels:
        place = {0.0: "best", 1.0: "worst"}.get(share, f"{share:.0%}")
        fate = "kept" if row["kept"] else "dropped"
        yield f"  {place:>5}{row['adjusted_bits']:>8.3f}  {fate:<9}{row['text']!r}"
    yield from ("", f"The table is {outcome.table}", f"Log: {outcome.log}")
