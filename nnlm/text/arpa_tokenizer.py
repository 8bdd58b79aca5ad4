"""How text is cut for an ARPA file that comes with no run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from nnlm.ids.special import FIRST_WORD
from nnlm.text.rules import TextRules
from nnlm.text.tokenizer import Texts, Tokenizer

_AS_IT_STANDS = TextRules(
    tokenizer="whitespace",
    normalize=False,
    sentences=False,
    lowercase=False,
    simplify=False,
    stopwords=(),
    user_dict=(),
)


class ArpaTokenizer(Tokenizer):
    """For a file that comes without rules. Blanks part the words, as in every other ARPA tool.

    Chinese with no blank between any two characters is first cut into the file's words.
    """

    def __init__(self, words: pa.Array) -> None:
        super().__init__(_AS_IT_STANDS)
        self._words = words

    @property
    def is_compiled(self) -> bool:
        return False

    @cached_property
    def _for_raw_text(self) -> Tokenizer:
        words = self._words[FIRST_WORD:].to_pylist()
        is_speech = not {"，", "。", ",", "."}.intersection(words)
        cutting = {"tokenizer": "jieba", "normalize": True, "sentences": True, "speech": is_speech}
        return Tokenizer(replace(self.rules, lexicon="\n".join(words), **cutting))  # type: ignore[arg-type]

    def _batches(self, texts: Texts) -> Iterator[pa.Array]:
        for batch in super()._batches(texts):
            has_han, is_cut = (
                pc.match_substring_regex(batch, pattern)
                for pattern in (r"\p{Han}", r"[^\x00-\x7f][ \t]+[^\x00-\x7f]")
            )
            is_raw = pc.and_not(has_han, is_cut)
            if is_raw.true_count:
                batch = pc.replace_with_mask(batch, is_raw, self._spaced(batch.filter(is_raw)))
            yield batch

    def _spaced(self, texts: pa.Array) -> pa.Array:
        spaced = []
        for tokens in self._for_raw_text.cut_batches(texts):
            joined = tokens.values
            for offsets, gap in ((tokens.sentence_offsets, " "), (tokens.record_offsets, "\n")):
                lists = pa.LargeListArray.from_arrays(offsets, joined)
                joined = pc.binary_join(lists, pa.scalar(gap, joined.type))
            spaced.append(joined)
        return pa.concat_arrays(spaced)
