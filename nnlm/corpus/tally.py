"""The account of what was read: every record is kept, or dropped for a reason."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from nnlm.corpus.records import TRUNCATED, Records, Reject, excerpt, missing_field
from nnlm.corpus.splits import InputSplit
from nnlm.errors import NnlmError
from nnlm.store.results import Layout

if TYPE_CHECKING:
    from nnlm.settings.corpus import InputSettings

EMPTY, DUPLICATE, FILTERED_OUT = "empty", "duplicate", "filtered out"
NEAR_DUPLICATE = "near-duplicate"
# However small the corpus, this much damage is within any budget above 0.
FEW_RECORDS, FEW_PER_KEPT = 10, 2
EXAMPLES = 6


@dataclass
class Tally:
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    stopwords: int = 0
    fields: set[str] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)
    """The files that turned out not to be text, and those passed over in archives."""
    truncated: set[str] = field(default_factory=set)
    layouts: dict[str, Layout] = field(default_factory=dict)
    cleaned: int = 0

    @classmethod
    def total(cls, tallies: Iterable[Self]) -> Self:
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def add(self, other: Self) -> None:
        self.kept += other.kept
        self.dropped += other.dropped
        self.stopwords += other.stopwords
        self.fields |= other.fields
        self.skipped |= other.skipped
        self.truncated |= other.truncated
        self.cleaned += other.cleaned
        for layout in other.layouts.values():
            self._add_layout(layout)

    def watch(self, split: InputSplit, batches: Iterable[Records]) -> Iterator[Records]:
        """Note how the records were read, as they pass. Their rejects are left to `set_aside`."""
        is_noted = bool(split.start)
        for batch in batches:
            self.fields |= batch.fields
            self.cleaned += batch.cleaned
            self.dropped += Counter({FILTERED_OUT: batch.filtered_out})
            texts = (" ".join(text.as_py()[:1000].split()) for text in batch.texts)
            if not is_noted and (first := next(filter(None, texts), "")):
                is_noted = True
                self._add_layout(
                    Layout(
                        read_as=batch.layout,
                        files=1,
                        source=split.file.source,
                        first_text=excerpt(first, 60),
                    )
                )
            yield batch

    def _add_layout(self, layout: Layout) -> None:
        """Its example is the first file by name, however the files were shared out."""
        if known := self.layouts.get(layout["read_as"]):
            first = min(known, layout, key=lambda each: each["source"])
            layout = {**first, "files": known["files"] + layout["files"]}
        self.layouts[layout["read_as"]] = layout

    def commonest_layouts(self) -> list[Layout]:
        return sorted(self.layouts.values(), key=lambda each: (-each["files"], each["source"]))

    def set_aside(self, source: str, reject: Reject) -> None:
        self.dropped[reject.reason] += reject.records
        if reject.reason == TRUNCATED:
            self.truncated.add(source)

    @property
    def read(self) -> int:
        return self.kept + self.dropped.total()

    @property
    def damaged(self) -> int:
        sound = (EMPTY, DUPLICATE, NEAR_DUPLICATE, FILTERED_OUT)
        return self.dropped.total() - sum(self.dropped[reason] for reason in sound)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"fields": sorted(self.fields), "truncated": sorted(self.truncated)}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        sets: dict[str, Any] = {name: set(values[name]) for name in ("fields", "truncated")}
        return replace(cls(**values | sets), dropped=Counter(values["dropped"]))

    def check_whole(self, settings: "InputSettings") -> None:
        """What a file has lost is unknown, so no budget covers it."""
        if self.truncated and not settings.allow_truncated:
            listed = "".join(f"\n  {source}" for source in sorted(self.truncated)[:EXAMPLES])
            raise NnlmError(
                f"{len(self.truncated):,} truncated file(s) break off, so an unknown amount of "
                f"text is missing:{listed}\nFetch them again, or set input.allow_truncated=true "
                "to use what is left."
            )

    def is_past_budget(self, settings: "InputSettings") -> bool:
        share = settings.error_budget
        if not share or not self.kept:
            return self.damaged > 0
        few = min(FEW_RECORDS, FEW_PER_KEPT * self.kept)
        return self.damaged > max(share * (self.kept + self.damaged), few)

    def budget_error(self, examples: list[str], note: str = "") -> NnlmError:
        listed = "".join(f"\n  {example}" for example in examples[:3])
        way_out = "Mend them, or raise input.error_budget." if self.kept else "No text is left."
        total = self.kept + self.damaged
        return NnlmError(
            f"{self.damaged:,} of {total:,} records cannot be read:{listed}\n{note}{way_out}"
        )

    def check_fields(self, settings: "InputSettings") -> None:
        """One field of several may be absent from a record, but not from all: that is a slip."""
        wanted = list(map(str, settings.text_field))
        absent = [name for name in wanted if name not in self.fields]
        if 0 < len(absent) < len(wanted):
            raise NnlmError(f"{missing_field(absent, sorted(self.fields))}.")


def describe_reject(source: str, reject: Reject) -> str:
    place = (
        f"{source} ({reject.records:,} records)"
        if reject.records > 1
        else f"{source}, line {reject.line}"
    )
    return f"{place}: {reject.reason}: {reject.detail}"
