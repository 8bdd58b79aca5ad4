"""A file of the table: a group's rows with their verdicts."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobs.filtering.groups import Group
from nnlm.corpus.records import Reading, excerpt
from nnlm.corpus.row_tables import conform, distinct_names
from nnlm.corpus.rows import own_columns, texts_of
from nnlm.corpus.tally import DUPLICATE, NEAR_DUPLICATE
from nnlm.filtering.judging import REASONS
from nnlm.filtering.ranking import LEVELS_PER_BIT, Scale
from nnlm.store.layout import FILTERED_MARK, KEPT
from nnlm.store.location import Location
from nnlm.store.results import RowExample
from nnlm.store.tables import part_name, read_arrow

NOT_THE_BEST = "not among the best"
ADDED = pa.schema(
    {
        "source": "string",
        "line": "int64",
        "bits_per_char": "double",
        "repeated": "double",
        "adjusted_bits": "double",
        KEPT: "bool",
        "reason": "string",
    }
)
_REASONS = [*REASONS, DUPLICATE, NEAR_DUPLICATE, NOT_THE_BEST]
_UNRANKED = -1


@dataclass
class Written:
    dropped: Counter[str] = field(default_factory=Counter)
    examples: dict[str | int, RowExample] = field(default_factory=dict)
    """The first row of each reason, and of each level that is to be shown."""


@dataclass(frozen=True)
class Writing:
    folder: Location
    reading: Reading
    columns: pa.Schema
    """The input's."""
    scale: Scale
    last_level: int
    shown_levels: list[int]

    def write(self, task: tuple[Group, int]) -> Written:
        """The group comes with the number of its rows at the last level that stay."""
        group, written, end = task[0], Written(), 0
        verdicts = group.read("verdicts")
        levels, codes = self._ranked(verdicts, *task)
        names = distinct_names(self.columns.names, ADDED.names)
        own = [each.with_name(name) for each, name in zip(self.columns, names, strict=True)]
        schema = pa.schema([*own, *ADDED], {FILTERED_MARK: b""})
        with (
            (self.folder / part_name(group.number)).create() as sink,
            pq.ParquetWriter(sink, schema, compression="zstd", compression_level=1) as writer,
        ):
            for chunk in group.chunks:
                rows, end = slice(end, end + chunk.rows), end + chunk.rows
                stored = read_arrow(chunk.file)
                added = _added(
                    stored, chunk.lines_before, verdicts[rows], levels[rows], codes[rows]
                )
                columns = conform(own_columns(stored), self.columns).columns
                writer.write_table(pa.table([*columns, *added.columns], schema=schema))
                self._note(written, stored, added, levels[rows])
        return written

    def _ranked(self, verdicts: np.ndarray, group: Group, ties: int) -> tuple[np.ndarray, ...]:
        """Each row's level, and its place in `_REASONS`."""
        levels, codes = np.full(len(verdicts), _UNRANKED), verdicts["reason"].copy()
        places = group.candidates()
        levels[places] = self.scale.levels(verdicts[places])
        codes[levels > self.last_level] = _REASONS.index(NOT_THE_BEST)
        codes[np.flatnonzero(levels == self.last_level)[ties:]] = _REASONS.index(NOT_THE_BEST)
        for reason in group.copy_reasons:
            codes[group.copies(reason)] = _REASONS.index(reason)
        return levels, codes

    def _note(
        self, written: Written, stored: pa.Table, added: pa.Table, levels: np.ndarray
    ) -> None:
        firsts: dict[str | int, int] = {}
        for each in pc.value_counts(added["reason"].drop_null()).to_pylist():
            written.dropped[each["values"]] += each["counts"]
            firsts[each["values"]] = pc.index(added["reason"], pa.scalar(each["values"])).as_py()
        firsts |= {n: int(np.argmax(levels == n)) for n in self.shown_levels if n in levels}
        for key in firsts.keys() - written.examples.keys():
            (row,) = added.slice(firsts[key], 1).to_pylist()
            (text,) = texts_of(stored.slice(firsts[key], 1), self.reading).to_pylist()
            text = " ".join(text[:1000].split())
            written.examples[key] = RowExample(
                text=excerpt(text, 40), adjusted_bits=row["adjusted_bits"], kept=row[KEPT]
            )


def _added(
    stored: pa.Table, lines_before: int, verdicts: np.ndarray, levels: np.ndarray, codes: np.ndarray
) -> pa.Table:
    bits, repeated = (verdicts[name].copy() for name in ("bits_per_char", "repeated"))
    reasons = pc.coalesce(stored["damage"], pa.array(_REASONS, pa.string()).take(codes))
    columns = [
        stored["source"],
        pc.add(stored["line"], lines_before),
        pa.array(bits, mask=np.isnan(bits)),
        pa.array(repeated, mask=np.isnan(bits)),
        pa.array(levels / LEVELS_PER_BIT, mask=levels == _UNRANKED),
        reasons.is_null(),
        reasons,
    ]
    return pa.table(columns, schema=ADDED)
