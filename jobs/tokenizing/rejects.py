"""The tables of what was not used: records that were set aside, and files that were skipped."""

from functools import partial
from itertools import chain, islice

import pyarrow as pa

from jobs.stage import Work
from jobs.tokenizing.cache import CacheEntry
from nnlm.corpus.records import Reject
from nnlm.corpus.tally import EXAMPLES, Tally, describe_reject
from nnlm.store.location import Location
from nnlm.store.results import SkippedFile
from nnlm.store.tables import part_name, read_arrow, write_parquet

REJECTED = pa.schema(
    {
        "source": "string",
        "line": "int64",
        "reason": "string",
        "detail": "string",
        "records": "int64",
    }
)
SKIPPED = pa.schema({"source": "string", "reason": "string"})
SKIPPED_IN_FACTS = 100


def account_for_skipped(work: Work, skipped: dict[str, str]) -> list[SkippedFile]:
    """Write the table, and return its first rows."""
    table = pa.table([list(skipped), list(skipped.values())], schema=SKIPPED)
    write_parquet(table, work.folder / "skipped" / part_name(0))
    return table[:SKIPPED_IN_FACTS].to_pylist()


def account_for_rejects(work: Work, entries: list[CacheEntry], tally: Tally) -> list[str]:
    """Write the table of what was set aside, and fail if it is too much. Returns examples."""
    files = [(path, entry.lines_before) for entry in entries for path in entry.reject_paths]

    def write_table(folder: Location) -> list[str]:
        write = partial(_write_rejected, work.folder.parent, folder)
        examples = work.cluster.map(write, list(enumerate(files)), step="listing bad records")
        return list(islice(chain(*examples), EXAMPLES))

    tally.check_whole(work.settings.input)
    if tally.is_past_budget(work.settings.input):
        table = work.scratch / "rejected"  # A failed attempt's own folder is swept away.
        raise tally.budget_error(write_table(table), f"All are listed in {table}. ")
    tally.check_fields(work.settings.input)
    write_parquet(REJECTED.empty_table(), work.folder / "rejected" / part_name(len(files)))
    return write_table(work.folder / "rejected")


def _write_rejected(
    root: Location, folder: Location, task: tuple[int, tuple[str, dict[str, int]]]
) -> list[str]:
    number, (path, lines_before) = task
    rows = read_arrow(root / path).to_pylist()
    for row in rows:
        row["line"] += lines_before.get(str(row.pop("split_start")), 0)
    write_parquet(pa.Table.from_pylist(rows, REJECTED), folder / part_name(number))
    return [describe_reject(row.pop("source"), Reject(**row)) for row in rows[:EXAMPLES]]
