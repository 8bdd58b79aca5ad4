"""jieba's dictionary and HMM tables, with the user's entries, as arrays for the segmenter."""

import math
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import cast

import numpy as np
import pyarrow as pa

from nnlm.store.cache import cached_array
from nnlm.text.characters import FIRST_HAN, LAST_HAN
from nnlm.text.rules import Entry
from nnlm.text.trie import ROOT, build_trie

LAYOUT_VERSION = 3
STATES = "BEMS"  # Begin, end, middle, single: in the order in which jieba breaks ties.
# The HMM's rows: four of transitions, one of start scores, then the emissions of each character.
START_ROW, FIRST_EMISSION_ROW = 4, 5
UNKNOWN_SLOT = ROOT  # It ends no word, so its weight can be that of an unknown character.
BAN_MARK = ord("\n")  # Entries with the frequency 0 stand behind this, where no route leads.
# A decoder's word is there to be used, so it counts as fairly common even if jieba lacks it.
_LEAST_COUNT = 100


def word_trie(entries: Sequence[Entry]) -> np.ndarray:
    """Each word's log probability."""
    inputs = [LAYOUT_VERSION, version("jieba"), entries]
    return cached_array("dictionary", inputs, lambda: _compile_words(entries))


def closed_trie(words: list[str], entries: Sequence[Entry]) -> np.ndarray:
    """The same for just these words, with the frequencies that jieba or the user gives them."""
    inputs = [LAYOUT_VERSION, version("jieba"), words, entries]
    return cached_array("dictionary", inputs, lambda: _compile_closed(words, entries))


def hmm_table() -> np.ndarray:
    return cached_array("hmm", [LAYOUT_VERSION, version("jieba")], _compile_hmm)


def dictionary_words(columns: Sequence[str] = ("token", "count")) -> pa.Table:
    """jieba's own words, each a `token` with its `count` and its `tag`."""
    from pyarrow import csv

    package = Path(str(cast(ModuleSpec, find_spec("jieba")).origin))  # Importing it is slow.
    return csv.read_csv(
        package.with_name("dict.txt"),
        csv.ReadOptions(column_names=["token", "count", "tag"]),
        csv.ParseOptions(delimiter=" "),
        csv.ConvertOptions(column_types={"token": "large_string"}, include_columns=list(columns)),
    )


def _import_jieba() -> ModuleType:
    with warnings.catch_warnings(action="ignore"):  # Its source has outdated escapes and imports.
        import jieba
    return jieba


def _compile_words(entries: Sequence[Entry]) -> np.ndarray:
    # A private instance, filled by hand: `add_word` changes a set that all instances share, and
    # `initialize` trusts a cache in the world-writable temporary folder.
    jieba = _import_jieba().Tokenizer()
    jieba.FREQ, jieba.total = jieba.gen_pfdict(jieba.get_dict_file())
    jieba.initialized = True
    for word, frequency in entries:
        jieba.FREQ[word] = jieba.suggest_freq(word) if frequency is None else frequency
        jieba.total += jieba.FREQ[word]
        for end in range(1, len(word)):
            jieba.FREQ.setdefault(word[:end], 0)

    words = list(filter(jieba.FREQ.get, jieba.FREQ))
    log_total = math.log(jieba.total)  # numpy's logarithm may differ from jieba's in the last bit.
    weights = [math.log(jieba.FREQ[word]) - log_total for word in words]
    banned = [chr(BAN_MARK) + word for word, frequency in entries if frequency == 0]
    trie = build_trie(words + banned, np.array(weights + [0.0] * len(banned)))
    trie["weight"][UNKNOWN_SLOT] = -log_total
    return trie


def _compile_closed(words: list[str], entries: Sequence[Entry]) -> np.ndarray:
    known = dictionary_words()
    counts = dict(zip(known["token"].to_pylist(), known["count"].to_pylist(), strict=True))
    total = sum(counts.values())
    counts |= {word: frequency for word, frequency in entries if frequency is not None}
    weights = np.log(np.array([counts.get(word, 0) + _LEAST_COUNT for word in words]) / total)
    trie = build_trie(words, weights)
    trie["weight"][UNKNOWN_SLOT] = -3 * math.log(total)  # Dearer than any way round it.
    return trie


def _compile_hmm() -> np.ndarray:
    hmm = _import_jieba().finalseg
    han = [chr(char) for char in range(FIRST_HAN, LAST_HAN + 1)]
    rows = [[hmm.trans_P[old].get(new, hmm.MIN_FLOAT) for new in STATES] for old in STATES]
    rows.append([hmm.start_P[state] for state in STATES])
    rows += [[hmm.emit_P[state].get(char, hmm.MIN_FLOAT) for state in STATES] for char in han]
    return np.array(rows)
