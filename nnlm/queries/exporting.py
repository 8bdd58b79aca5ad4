"""A run's n-gram model and vectors in other programs' formats, which it does not store unasked."""

import os

import pyarrow as pa

from nnlm.errors import NnlmError
from nnlm.queries.vectors import VectorQueries
from nnlm.store.location import COPY_BYTES, Location
from nnlm.store.results import Arpa, NgramModel, Vocab
from nnlm.vectors.arrays import STAGE_OF_VECTORS


class ExportQueries(VectorQueries):
    def export(
        self, file: str | os.PathLike[str], vectors: str | None = None, *, overwrite: bool = False
    ) -> str:
        """Write the n-gram model as `.arpa`, or word vectors as `.txt`, `.bin` or `.parquet`.

        A file named `svd` or `nnlm` gets those vectors. Returns what was written, in words.
        """
        from nnlm.vectors.formats import WRITERS

        target = Location.parse(file)
        stem, _, suffix = target.name.rpartition(".")
        if not stem or suffix not in ("arpa", *WRITERS):
            raise NnlmError(
                f"The name {target.name!r} tells no format. End it with .arpa for the n-gram "
                "model, or with .txt, .bin or .parquet for word vectors."
            )
        if target.exists() and not overwrite:
            raise NnlmError(
                f"{target} exists. Choose another name, or add --overwrite (in Python, "
                "overwrite=True)."
            )
        if suffix == "arpa":
            with target.create() as sink:
                (self._copy_arpa if Arpa.stage in self.stages else self._write_arpa)(sink)
            return "the n-gram model"
        kind = self._kind(vectors or (stem if stem in STAGE_OF_VECTORS else None))
        WRITERS[suffix](self.vocabulary.tokens, self.vectors(kind), target)
        return f"the {kind} vectors"

    def _copy_arpa(self, sink: pa.NativeFile) -> None:
        """S3 may hold it in several pieces."""
        for name in sorted(self.stages[Arpa.stage].files):
            with (self.stages.need(Arpa).folder / name).open() as source:
                while data := source.read_buffer(COPY_BYTES):
                    sink.write(data)

    def _write_arpa(self, sink: pa.NativeFile) -> None:
        from nnlm.ngram import arpa
        from nnlm.ngram.mixing import unknown_words_of
        from nnlm.settings.models import DECODER_KEYS, NO_ZERO_IN_ARPA

        model = self.stages.need(NgramModel)
        if self.settings["ngram.smoothing"] == "mle":
            raise NnlmError(f"{NO_ZERO_IN_ARPA}.")
        if key := next(filter(self.settings.get, DECODER_KEYS), None):
            raise NnlmError(f"{key} takes a run to apply. Run it again with `--only arpa`.")
        unknown_words = unknown_words_of(self.stages.need(Vocab).result)
        for text in arpa.model_text(model, arpa.ArpaWriter(self.vocabulary.tokens, unknown_words)):
            sink.write(text)
