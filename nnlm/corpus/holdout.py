"""Which text is held out. Content alone decides, so file names, order and encodings do not.

Each short document draws a lot from its hash. A long one is cut into passages, each opened by a
sentence with a rare kind of hash, and each draws its own. The lowest lots are validation text and
the highest test text, so as a corpus grows under the cap, nothing trained on is ever held out.
"""

from typing import TYPE_CHECKING

import numpy as np

from nnlm.arrays.hashing import hash_spans
from nnlm.arrays.spans import spread
from nnlm.corpus.manifest import PartInfo
from nnlm.corpus.parts import Part

if TYPE_CHECKING:
    from nnlm.settings.corpus import InputSettings

SPLITS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(3)
MOST_TOKENS, FEWEST_TOKENS = 100_000, 100
# Less than any input split holds, so it does not matter whether a document was split.
LONG_DOCUMENT_TOKENS = 2000


def holdout_share(settings: "InputSettings", tokens: int) -> float:
    if settings.valid or settings.test or settings.holdout * tokens < FEWEST_TOKENS:
        return 0.0
    return min(settings.holdout, MOST_TOKENS / tokens)


def sentence_splits(part: Part, info: PartInfo, share: float) -> np.ndarray:
    """The index in `SPLITS` of each sentence's split."""
    if info.split != "train" or not share:
        return np.full(len(part.sentence_hashes), SPLITS.index(info.split), np.int8)
    return _splits_of(_lot_hashes(part, info), share) if part.splits is None else part.splits


def goes_on(info: PartInfo, share: float, split: int) -> bool:
    """Whether the sentence before this part is of the same document and of this split."""
    if info.open_passage_hash is None:
        return False
    before = _splits_of(np.array([info.open_passage_hash], np.uint64), share)[0]
    return info.split != "train" or before == split


def _splits_of(hashes: np.ndarray, share: float) -> np.ndarray:
    lots = hashes / 2.0**64
    return np.select([lots < share, lots > 1 - share], [VALID, TEST], TRAIN).astype(np.int8)


def _lot_hashes(part: Part, info: PartInfo) -> np.ndarray:
    hashes = part.sentence_hashes
    doc_tokens = np.diff(part.sentence_offsets[part.doc_offsets])
    is_long = (doc_tokens >= LONG_DOCUMENT_TOKENS) | info.shares_document
    opens = part.opens_passage()
    opens[part.doc_offsets[:-1]] |= info.open_passage_hash is None
    openers = np.concatenate([np.array([info.open_passage_hash or 0], np.uint64), hashes[opens]])
    by_document = spread(hash_spans(hashes, part.doc_offsets, 0), part.doc_offsets)
    return np.where(spread(is_long, part.doc_offsets), openers[np.cumsum(opens)], by_document)
