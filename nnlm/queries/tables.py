"""A published run's tables, vocabulary and tokenizer, on which all queries build."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from nnlm.errors import NnlmError
from nnlm.ids.vocabulary import Vocabulary
from nnlm.neural.curve import CURVE_FILE
from nnlm.store.record import Record
from nnlm.store.runs import PublishedRun
from nnlm.store.tables import parquet_files

if TYPE_CHECKING:
    import pyarrow.dataset
    import scipy.sparse

    from nnlm.text.tokenizer import Tokenizer

# The stage and the path within it, where a table is not simply its stage's folder.
_TABLE_PLACES = {
    "rejected": ("tokenize", "rejected"),
    "skipped": ("tokenize", "skipped"),
    "loss": ("train", CURVE_FILE),
}
_MATRIX_COLUMNS = {"cooccur": ("row", "col", "weight"), "termdoc": ("word", "doc_id", "count")}


class Tables:
    def __init__(self, published: PublishedRun) -> None:
        self.published = published

    @property
    def settings(self) -> dict[str, Any]:
        """The run's settings, by dotted key."""
        return self.published.settings

    def has(self, stage: str) -> bool:
        return stage in self.published.stages

    def record(self, stage: str) -> Record:
        if not self.has(stage):
            raise NnlmError(f"This run has no {stage}. Run it again with `--only {stage}`.")
        return self.published.stages[stage]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self.record("vocab").folder)

    @cached_property
    def tokenizer(self) -> "Tokenizer":
        from nnlm.text.rules import RULES_NAME, TextRules
        from nnlm.text.tokenizer import Tokenizer

        rules = (self.record("tokenize").folder / RULES_NAME).read_json()
        return Tokenizer(TextRules.from_json(rules))

    def tokenize(self, text: str) -> list[str]:
        """The text's tokens, cut as this run cut its corpus."""
        return self.tokenizer.cut([text])[0].as_py()

    def table(self, name: str) -> "pyarrow.dataset.Dataset":
        import pyarrow.dataset

        places = {
            stage: (stage, "")
            for stage, record in self.published.stages.items()
            if record.files and all(file.endswith(".parquet") for file in record.files)
        } | {table: place for table, place in _TABLE_PLACES.items() if self.has(place[0])}
        if name not in places:
            raise NnlmError(
                f"This run has no table {name!r}, but {', '.join(places)}. "
                "Run it again with `--only STAGE` for another."
            )
        stage, path = places[name]
        place = self.record(stage).folder / path
        return pyarrow.dataset.dataset(
            place.path.rstrip("/"), filesystem=place.filesystem, partitioning="hive"
        )

    def matrix(self, name: str) -> "scipy.sparse.csr_array":
        """`cooccur` (word by word) or `termdoc` (word by document), with a row for each id."""
        from nnlm.counts.matrices import read_matrix

        if name not in _MATRIX_COLUMNS:
            raise NnlmError(f"There is no matrix {name!r}. Choose cooccur or termdoc.")
        record, words = self.record(name), len(self.vocabulary)
        width = record.facts["documents"] if name == "termdoc" else words
        return read_matrix(parquet_files(record.folder), _MATRIX_COLUMNS[name], (words, width))
