"""Reading files in this process as a run read its corpus, under the same error budget."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from nnlm.corpus.files import SourceFile, list_files
from nnlm.corpus.reader import is_one_document, read_split
from nnlm.corpus.records import NotText, Reading, Records, UnreadableFile
from nnlm.corpus.splits import InputSplit
from nnlm.corpus.tally import EXAMPLES, Tally, describe_reject
from nnlm.errors import NnlmError
from nnlm.settings.corpus import InputSettings

BATCH_BYTES = 16 << 20


class SerialReader:
    def __init__(self, run_settings: dict[str, Any]) -> None:
        given = {name: run_settings[f"input.{name}"] for name in InputSettings.model_fields}
        self._settings = InputSettings.checked(given)
        self._reading = Reading.from_settings(self._settings)
        self._tally = Tally()
        self._examples: list[str] = []
        self._skipped: dict[str, str] = {}

    def files(self, place: str) -> list[SourceFile]:
        listing = list_files([place])
        self._skipped |= listing.skipped
        return listing.files

    def read(self, file: SourceFile) -> Iterator[tuple[pa.ChunkedArray, np.ndarray, bool]]:
        """Batches of texts, with their lines and whether the file is one document."""
        try:
            for batches in self._in_groups(file):
                texts = pa.chunked_array([batch.texts for batch in batches])
                lines = np.concatenate([batch.lines for batch in batches])
                yield texts, lines, is_one_document(file, self._reading)
        except NotText:
            self._skipped[file.source] = "not text"
        except UnreadableFile as error:  # The caller cannot take back what it was given.
            raise NnlmError(f"Cannot read {describe_reject(file.source, error.reject)}.") from None

    def finish(self) -> dict[str, Any]:
        """What was set aside. Fails if that is too much."""
        if self._tally.is_past_budget(self._settings):
            raise self._tally.budget_error(self._examples)
        self._tally.check_fields(self._settings.text_field)
        skipped = [f"{source}: skipped: {reason}" for source, reason in self._skipped.items()]
        examples = self._examples + skipped[:EXAMPLES]
        return {"dropped": dict(self._tally.dropped), "rejected_examples": examples}

    def _in_groups(self, file: SourceFile) -> Iterator[list[Records]]:
        held: list[Records] = []
        for batch in read_split(InputSplit(file), self._reading):
            self._count(batch, file)
            held.append(batch)
            if sum(batch.texts.nbytes for batch in held) >= BATCH_BYTES:
                yield held
                held = []
        if held:
            yield held

    def _count(self, batch: Records, file: SourceFile) -> None:
        self._tally.kept += len(batch.texts)
        self._tally.fields |= batch.fields
        for reject in batch.rejects:
            self._tally.dropped[reject.reason] += reject.records
            if len(self._examples) < EXAMPLES:
                self._examples.append(describe_reject(file.source, reject))
