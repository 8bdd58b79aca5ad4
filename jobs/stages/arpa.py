"""The n-gram model as one ARPA file."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from jobs.joined_file import Share, write_joined
from jobs.stage import Work
from nnlm.ids.vocabulary import cached_vocabulary
from nnlm.ngram import arpa
from nnlm.ngram.model_tables import ModelPart, ModelRows, model_parts
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import NgramModel, Vocab


def build(work: Work, model: Built[NgramModel], vocab: Built[Vocab]) -> None:
    highest, parts = model.result.order, model_parts(model)
    pieces: list[bytes | Share] = [arpa.header(model.result.rows)]
    for order in range(1, highest + 1):
        pieces.append(arpa.heading(order))
        pieces += [
            Share(part, arpa.text_bytes(part, highest)) for part in parts if part.order == order
        ]
    render = partial(_render, model.folder, vocab.folder, highest)
    write_joined(work, "model.arpa", [*pieces, arpa.FOOTER], render)


def _render(
    model: Location, vocab: Location, highest: int, part: ModelPart
) -> Iterator[np.ndarray]:
    return _writer(vocab, highest).lines(ModelRows.read(model, part, highest))


@lru_cache(maxsize=1)
def _writer(vocab: Location, highest: int) -> arpa.ArpaWriter:
    return arpa.ArpaWriter(cached_vocabulary(vocab).tokens, highest)
