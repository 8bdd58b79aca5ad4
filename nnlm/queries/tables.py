"""A published run's tables, vocabulary and tokenizer, on which all queries build."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nnlm.errors import NnlmError
from nnlm.ids.special import SPECIAL_TOKENS, TOKEN_SPACE
from nnlm.ids.vocabulary import Vocabulary
from nnlm.neural.curve import CURVE_FILE
from nnlm.store.checksums import RANGE_BYTES, DamagedFile, lost_file
from nnlm.store.location import Location
from nnlm.store.results import Mixed, NeuralModel, TermCounts, Terms, Tokenized, Vocab
from nnlm.store.runs import PublishedRun
from nnlm.store.tables import parquet_files, part_name

if TYPE_CHECKING:
    import pyarrow.dataset
    import scipy.sparse

    from nnlm.text.tokenizer import Tokenizer

# The stage and the path within it, where a table is not simply its stage's folder.
_TABLE_PLACES = {
    "rejected": (Tokenized.stage, "rejected"),
    "skipped": (Tokenized.stage, "skipped"),
    "terms": (Terms.stage, part_name(0)),
    "loss": (NeuralModel.stage, CURVE_FILE),
}
_SPECIAL_TOKEN = re.compile(rf"(?<!\S)({'|'.join(SPECIAL_TOKENS)})(?!\S)")
_MATRIX_COLUMNS = {"cooccur": ("row", "col", "weight"), "termdoc": ("word", "doc_id", "count")}


def one_text(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(
            f"Give one string, not {type(text).__name__}. For several, call it for each."
        )
    return text


def if_meant_as_k(name: object) -> str:
    """Advice for a number that stands where a model's or the vectors' name does."""
    return f" To say how many words, write k={name}." if isinstance(name, int) else ""


class Tables:
    def __init__(self, published: PublishedRun) -> None:
        if not isinstance(published, PublishedRun):
            raise TypeError("Open a run with nnlm.load(OUT).")
        self.published, self.stages = published, published.stages

    def __repr__(self) -> str:
        return f"nnlm.load({str(self.published.folder)!r})"

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The run's settings, by dotted key."""
        from nnlm.settings import Settings

        return Settings.of_run(self.published)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The words that have ids.

        It answers `word in run.vocabulary` and `len`. `tokens` and `counts` are arrays by id, which
        start with `<unk>`, `<s>` and `</s>`. `id(word)` gives one id, and `ids(words)` an array of
        them, with 0 for an unknown word.
        """
        return Vocabulary.read(self.stages.need(Vocab).folder)

    @cached_property
    def tokenizer(self) -> "Tokenizer":
        """The `Tokenizer` with this run's rules and dictionaries, for many texts at a time."""
        from nnlm.text.rules import TextRules
        from nnlm.text.tokenizer import Tokenizer

        has_no_corpus = Tokenized.stage not in self.stages and Mixed.stage in self.stages
        return Tokenizer(
            TextRules.read(self.stages.need(Mixed if has_no_corpus else Tokenized).folder)
        )

    def tokenize(self, text: str) -> list[str]:
        """The text's tokens, cut as this run cut its corpus."""
        return self.tokenizer.cut([one_text(text)])[0].as_py()

    def query_tokens(self, text: str) -> list[str]:
        """The same, but words of the vocabulary stay as given: alone, some are cut otherwise."""
        pieces = one_text(text).split()
        may_join = self.stages.need(Tokenized).result.learned_words
        for tokens in [[TOKEN_SPACE.join(pieces)], *[pieces] * (not may_join)]:
            if all(token in self.vocabulary for token in tokens):
                return tokens
        # The tokenizer would take a special token apart.
        return [
            token
            for piece in _SPECIAL_TOKEN.split(text)
            for token in ([piece] if piece in SPECIAL_TOKENS else self.tokenize(piece))
        ]

    def query_id(self, word: str) -> int:
        """The id of one word, however it is cased or written."""
        tokens = self.query_tokens(word)
        return self.vocabulary.id(tokens[0] if len(tokens) == 1 else word)

    def table(self, name: str) -> "pyarrow.dataset.Dataset":
        """A stored table, such as `vocab`, `ngrams` or `cooccur`. `.to_table()` reads it."""
        import pyarrow.dataset

        places = {
            stage: (stage, "")
            for stage, record in self.stages.items()
            if record.files and all(file.endswith(".parquet") for file in record.files)
        } | {table: place for table, place in _TABLE_PLACES.items() if place[0] in self.stages}
        if name not in places:
            raise NnlmError(
                f"This run has no table {name!r}, but {', '.join(places)}. "
                "Run it again with `--only STAGE` for another."
            )
        stage, path = places[name]
        place = self._whole_folder(stage) / path
        return pyarrow.dataset.dataset(
            place.path.rstrip("/"), filesystem=place.filesystem, partitioning="hive"
        )

    def matrix(self, name: str) -> "scipy.sparse.csr_array":
        """`cooccur` (word by word) or `termdoc` (word by document), with a row for each id."""
        from nnlm.counts.matrices import read_matrix

        if name not in _MATRIX_COLUMNS:
            raise NnlmError(f"There is no matrix {name!r}. Choose cooccur or termdoc.")
        words = width = len(self.vocabulary)
        if name == "termdoc":
            width = self.stages.need(TermCounts).result.documents
        files = parquet_files(self._whole_folder(name))
        return read_matrix(files, _MATRIX_COLUMNS[name], (words, width))

    def _whole_folder(self, stage: str) -> Location:
        """For readers that list it, and so would not miss a file. A small table is read through."""
        record = self.stages[stage]
        if damaged := record.damaged_files(thorough=record.size <= RANGE_BYTES):
            file = record.folder / damaged[0]
            raise DamagedFile(file) if file.exists() else lost_file(file)
        return record.folder
