"""The n-gram model as one ARPA file."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from jobs.joined_file import Share, write_joined
from jobs.stage import Work
from nnlm.ids.special import FIRST_WORD
from nnlm.ids.vocabulary import cached_vocabulary
from nnlm.ngram import arpa
from nnlm.ngram.model_tables import ModelPart, ModelRows, model_parts
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import NgramModel, Vocab

# New text holds more unknown words than training left out. This power of their number gives one of
# them about the probability that spelling gives it.
UNSEEN_POWER = 1.3


def build(work: Work, model: Built[NgramModel], vocab: Built[Vocab]) -> None:
    highest, parts = model.result.order, model_parts(model)
    pieces: list[bytes | Share] = [arpa.header(model.result.rows)]
    for order in range(1, highest + 1):
        pieces.append(arpa.heading(order))
        pieces += [
            Share(part, arpa.text_bytes(part, highest)) for part in parts if part.order == order
        ]
    # A reader of the file cannot spell, and would find every unknown word as likely as all of them
    # together. A decoder that brought its own lexicon expects just that class.
    left_out = vocab.result.types - (vocab.result.size - FIRST_WORD)
    unknown_words = 1 if work.settings.vocab.file else round(max(left_out, 1) ** UNSEEN_POWER)
    render = partial(_render, model.folder, vocab.folder, highest, unknown_words)
    write_joined(work, "model.arpa", [*pieces, arpa.FOOTER], render)


def _render(
    model: Location, vocab: Location, highest: int, unknown_words: int, part: ModelPart
) -> Iterator[np.ndarray]:
    return _writer(vocab, highest, unknown_words).lines(ModelRows.read(model, part, highest))


@lru_cache(maxsize=1)
def _writer(vocab: Location, highest: int, unknown_words: int) -> arpa.ArpaWriter:
    return arpa.ArpaWriter(cached_vocabulary(vocab).tokens, highest, unknown_words)
