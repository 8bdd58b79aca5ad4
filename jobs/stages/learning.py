"""`text.learn_words`: the train split's terms become tokens of the whole corpus."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from jobs.stage import Work
from jobs.stages.terms import find_terms
from jobs.tokenizing.corpus import PartGroup
from nnlm.corpus.manifest import UNJOINED, PartInfo, write_manifest
from nnlm.counts.terms import good_terms
from nnlm.ids.special import TOKEN_SPACE
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, part_name
from nnlm.text.learned import LearnedWords
from nnlm.text.tokens import Tokens


def learn_words(work: Work, parts: list[PartInfo]) -> tuple[tuple[str, ...], list[PartInfo]]:
    """The words, and the parts as cut with them."""
    groups = PartGroup.of(work, work.folder.parent, parts)
    terms = good_terms(find_terms(work, groups))["term"].to_pylist()
    words = tuple(sorted({term.replace(" ", TOKEN_SPACE) for term in terms}))
    if not words:
        return words, parts
    write_manifest(parts, work.folder / UNJOINED)
    joined = work.cluster.map(partial(_join, words, work.folder), groups, step="joining words")
    return words, [part for group in joined for part in group]


def _join(words: tuple[str, ...], folder: Location, group: PartGroup) -> list[PartInfo]:
    learned, joined = LearnedWords(words), []
    for number, (info, part, splits) in enumerate(group.read()):
        values = pa.DictionaryArray.from_arrays(part.ids, part.words)
        tokens = learned.join(Tokens(values, part.sentence_offsets, part.doc_offsets))
        name = f"joined/{group.number}/{part_name(number, 'arrow')}"
        replace(
            part,
            words=tokens.values.dictionary,
            ids=as_numpy(tokens.values.indices),
            sentence_offsets=tokens.sentence_offsets,
            splits=splits,
        ).write(folder / name)
        joined.append(replace(info, path=f"{folder.name}/{name}", tokens=len(tokens.values)))
    return joined
