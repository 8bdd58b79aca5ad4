"""What `arpa_rank` leaves in its folder."""

from dataclasses import dataclass

from jobs.decoding.forest import Shelf
from nnlm.store.location import Location


@dataclass(frozen=True)
class Ranks:
    folder: Location

    @property
    def rows(self) -> Shelf:
        """Each row's rank. `context_ranks` must still lift those of the suffixes."""
        return Shelf(self.folder / "ranks")

    @property
    def visits(self) -> Shelf:
        """`Visits`, and the flow that each context passes on."""
        return Shelf(self.folder / "visits")

    @property
    def totals(self) -> Location:
        """The bytes of ARPA text for each rank, and the visits of each unigram."""
        return self.folder / "totals.arrow"
