"""A published run's tables, vocabulary and tokenizer, on which all queries build."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from nnlm.errors import NnlmError
from nnlm.store.record import Record
from nnlm.store.runs import PublishedRun
from nnlm.store.tables import as_numpy
from nnlm.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pyarrow.dataset
    import scipy.sparse

    from nnlm.text.tokenizer import Tokenizer

RULES_NAME = "text-rules.json"
# The stage and the path within it, where a table is not simply its stage's folder.
_TABLE_PLACES = {
    "rejected": ("tokenize", "rejected"),
    "skipped": ("tokenize", "skipped"),
    "loss": ("train", "loss.parquet"),
}
_STAGE_TABLES = ("documents", "vocab", "ngrams", "ngram_lm", "cooccur", "termdoc", "windows")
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
            raise NnlmError(f"This run has no {stage}. Build it with `nnlm run --only {stage}`.")
        return self.published.stages[stage]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self.record("vocab").folder)

    @cached_property
    def tokenizer(self) -> "Tokenizer":
        from nnlm.text.rules import TextRules
        from nnlm.text.tokenizer import Tokenizer

        rules = (self.record("tokenize").folder / RULES_NAME).read_json()
        return Tokenizer(TextRules.from_json(rules))

    def tokenize(self, text: str) -> list[str]:
        """The text's tokens, cut as this run cut its corpus."""
        return self.tokenizer.cut([text])[0].as_py()

    def table(self, name: str) -> "pyarrow.dataset.Dataset":
        import pyarrow.dataset

        places = {stage: (stage, "") for stage in _STAGE_TABLES} | _TABLE_PLACES
        if name not in places:
            raise NnlmError(f"There is no table {name!r}. The tables are {', '.join(places)}.")
        stage, path = places[name]
        place = self.record(stage).folder / path
        return pyarrow.dataset.dataset(
            place.path.rstrip("/"), filesystem=place.filesystem, partitioning="hive"
        )

    def matrix(self, name: str) -> "scipy.sparse.csr_array":
        """`cooccur` (word by word) or `termdoc` (word by document), with a row for each id."""
        import scipy.sparse

        if name not in _MATRIX_COLUMNS:
            raise NnlmError(f"There is no matrix {name!r}. Choose cooccur or termdoc.")
        table = self.table(name).to_table(columns=list(_MATRIX_COLUMNS[name]))
        rows, columns, values = map(as_numpy, table.columns)
        width = self.record(name).facts["documents"] if name == "termdoc" else len(self.vocabulary)
        return scipy.sparse.csr_array((values, (rows, columns)), (len(self.vocabulary), width))
