"""Reading files in this process as a run read its corpus, under the same error budget."""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from nnlm.corpus.archives import files_in
from nnlm.corpus.files import SourceFile, list_files
from nnlm.corpus.limits import Expansion
from nnlm.corpus.reader import read_split
from nnlm.corpus.records import CUT_ARCHIVE, NotText, Reading, Records, Reject, UnreadableFile
from nnlm.corpus.splits import InputSplit, Member
from nnlm.corpus.tally import EXAMPLES, Tally, describe_reject
from nnlm.errors import NnlmError
from nnlm.settings.corpus import InputSettings
from nnlm.store.location import Location

BATCH_BYTES = 16 << 20


class Batch(NamedTuple):
    """Consecutive records of one file, the empty ones too."""

    texts: pa.ChunkedArray
    lines: np.ndarray
    is_one_document: bool
    source: str


class SerialReader:
    def __init__(self, run_settings: dict[str, Any]) -> None:
        given = {name: run_settings[f"input.{name}"] for name in InputSettings.model_fields}
        self._settings = InputSettings.checked(given)
        self._reading = Reading.from_settings(self._settings, run_settings["text.tokenizer"])
        self.tally = Tally()
        self._examples: list[str] = []

    def files(self, place: str) -> list[SourceFile]:
        listing = list_files([place])
        self.tally.skipped |= listing.skipped
        return listing.files

    def read(self, file: SourceFile) -> Iterator[Batch]:
        """An archive gives the batches of each file in it."""
        try:
            for split in files_in(InputSplit(file), self.tally.skipped):
                yield from self._read_split(split)
        except EOFError:
            self._set_aside(file.source, CUT_ARCHIVE)

    def read_stream(self, stream: IO[bytes], source: str) -> Iterator[Batch]:
        """Such as standard input. It is read as a file without an extension is."""
        file = SourceFile(Location("", ""), source, 0, "", None)
        return self._read_split(InputSplit(file, member=Member(stream, Expansion(source, 0))))

    def finish(self) -> dict[str, Any]:
        """What was set aside. Fails if that is too much."""
        self.tally.check_whole(self._settings)
        if self.tally.is_past_budget(self._settings):
            raise self.tally.budget_error(self._examples)
        self.tally.check_fields(self._settings)
        skipped = [f"{source}: skipped: {reason}" for source, reason in self.tally.skipped.items()]
        examples = self._examples + skipped[:EXAMPLES]
        return {"dropped": dict(self.tally.dropped), "rejected_examples": examples}

    def _read_split(self, split: InputSplit) -> Iterator[Batch]:
        source, held, has_given = split.file.source, list[Records](), False
        try:
            for records in self.tally.watch(split, read_split(split, self._reading)):
                self.tally.kept += len(records.texts)
                for reject in records.rejects:
                    self._set_aside(source, reject)
                held.append(records)
                if sum(each.texts.nbytes for each in held) >= BATCH_BYTES:
                    yield _joined(held, source)
                    held, has_given = [], True
        except NotText:
            self.tally.skipped[source] = "not text"
        except UnreadableFile as error:
            if has_given:  # The caller cannot take that back.
                raise NnlmError(f"Cannot read {describe_reject(source, error.reject)}.") from None
            self.tally.kept -= sum(len(records.texts) for records in held)
            self._set_aside(source, error.reject)
            return
        if held:
            yield _joined(held, source)

    def _set_aside(self, source: str, reject: Reject) -> None:
        self.tally.set_aside(source, reject)
        if len(self._examples) < EXAMPLES:
            self._examples.append(describe_reject(source, reject))


def _joined(held: list[Records], source: str) -> Batch:
    texts = pa.chunked_array([records.texts for records in held])
    lines = np.concatenate([records.lines for records in held])
    return Batch(texts, lines, held[0].is_one_document, source)
