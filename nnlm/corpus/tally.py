"""The account of what was read: every record is kept, or dropped for a reason."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from nnlm.corpus.records import Reject, missing_field
from nnlm.errors import NnlmError

if TYPE_CHECKING:
    from nnlm.settings.corpus import InputSettings

EMPTY, DUPLICATE = "empty", "duplicate"
# However small the corpus, this much damage is within any budget above 0.
FEW_RECORDS, FEW_PER_KEPT = 10, 2
EXAMPLES = 6


@dataclass
class Tally:
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    stopwords: int = 0
    fields: set[str] = field(default_factory=set)
    binary_files: set[str] = field(default_factory=set)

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
        self.binary_files |= other.binary_files

    @property
    def read(self) -> int:
        return self.kept + self.dropped.total()

    @property
    def damaged(self) -> int:
        return self.dropped.total() - self.dropped[EMPTY] - self.dropped[DUPLICATE]

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "fields": sorted(self.fields),
            "binary_files": sorted(self.binary_files),
        }

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        sets = set(values["fields"]), set(values["binary_files"])
        return cls(values["kept"], Counter(values["dropped"]), values["stopwords"], *sets)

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

    def check_fields(self, wanted: list[str]) -> None:
        """One field of several may be absent from a record, but not from all: that is a slip."""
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
