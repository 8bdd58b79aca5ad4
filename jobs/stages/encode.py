"""Each split as shards of `Sentences`, in the vocabulary's ids."""

from functools import partial

import numpy as np
import pyarrow as pa

from jobs.stage import Work
from jobs.tokenizing.corpus import PartGroup
from nnlm.arrays.spans import offsets_of
from nnlm.corpus.holdout import SPLITS, goes_on
from nnlm.ids.sentences import Sentences
from nnlm.ids.vocabulary import cached_vocabulary
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Shard, Tokenized, Vocab
from nnlm.store.tables import part_name


def build(work: Work, corpus: Built[Tokenized], vocab: Built[Vocab]) -> Encoded:
    encode = partial(_encode, vocab.folder, work.folder)
    made = work.cluster.map(encode, PartGroup.all(work, corpus), step="encoding")
    return Encoded(shards={name: [task[name] for task in made if name in task] for name in SPLITS})


def _encode(vocab: Location, folder: Location, group: PartGroup) -> dict[str, Shard]:
    parts = list(group.read())
    # One look-up for all parts, because each builds a hash table of the whole vocabulary.
    ids = cached_vocabulary(vocab).ids(pa.chunked_array([part.words for _, part, _ in parts]))
    starts = offsets_of(np.array([len(part.words) for _, part, _ in parts]))
    shards: dict[str, Shard] = {}
    for split, name in enumerate(SPLITS):
        texts = []
        for (info, part, splits), start in zip(parts, starts, strict=False):
            if (kept := splits == split).any():
                texts.append(part.as_sentences(ids[start:], info.doc_ids(), kept))
                texts[-1].opens[0] = not (kept[0] and goes_on(info, group.holdout, split))
        if texts:
            shard = Sentences.concatenate(texts)
            file = f"{name}/{part_name(group.number, 'arrow')}"
            shard.write(folder / file)
            shards[name] = {
                "file": file,
                "tokens": len(shard.ids),
                "sentences": len(shard),
                "edge_documents": sorted({int(shard.doc_ids[0]), int(shard.doc_ids[-1])}),
            }
    return shards
