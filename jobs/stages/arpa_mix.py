"""Several models as one. A shuffle takes each n-gram of each to the task of its pivot."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobs.decoding.components import Component, read_components
from jobs.decoding.forest import TEXT_NAME, WORDS_NAME, Forest, Shelf
from jobs.mix_sources import MixSources, StoredModel
from jobs.spark.tasks import Blocks
from jobs.stage import Work
from jobs.stages.evaluate import corpus_of, held_out_sentences
from nnlm.arrays.spans import even_groups, spread
from nnlm.corpus.files import SourceFile
from nnlm.corpus.serial import SerialReader
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, SPECIAL_TOKENS, UNK
from nnlm.ngram.arpa_reading import ArpaReader
from nnlm.ngram.merging import Flaw, merge, row_blocks
from nnlm.ngram.mixing import fit_weights, mixed
from nnlm.ngram.model_tables import ModelPart, ModelRows
from nnlm.ngram.tree import Tree
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Mixed, NgramModel, Repeats, Tokenized, Vocab
from nnlm.store.tables import as_numpy, write_arrays, write_arrow
from nnlm.text.rules import RULES_NAME
from nnlm.text.tokenizer import tokenizer_for
from nnlm.text.tokens import Tokens

if TYPE_CHECKING:
    from pyspark import Broadcast

OWN_NAME = "this corpus"
_LEFT_OUT = -1


def memory_per_row(order: int, models: int) -> int:
    """Bytes, at the peak of merging or of ranking."""
    return 120 + 16 * order + 12 * models


class OwnModel(NamedTuple):
    model: Built[NgramModel]
    vocab: Built[Vocab]
    corpus: Built[Tokenized]
    text: Built[Encoded]
    repeats: Built[Repeats]


class _Sender(NamedTuple):
    """What a task needs of a component."""

    folder: Location
    highest: int
    ids: np.ndarray
    """In the mixture, of each of its words."""
    log_unknown: np.float32
    unigrams: ModelRows
    """For all the mixture's words."""


class _Merged(NamedTuple):
    rows: np.ndarray
    probabilities: np.ndarray
    """Of held-out tokens, by model."""
    flaws: list[Flaw]


@dataclass(frozen=True)
class _Mixing:
    forest: Forest
    highest: int
    senders: "Broadcast[list[_Sender]]"
    separate: Shelf

    def scatter(self, item: tuple[int, ModelPart | None]) -> Blocks:
        model, part = item
        folder, highest, ids, log_unknown, rows = self.senders.value[model]
        if part:
            rows = ModelRows.read(folder, part, highest)
            words = [ids.take(column) for column in rows.words]
            log_probs = rows.log_probs + log_unknown * (words[-1] == UNK)
            rows = ModelRows(words, log_probs, rows.log_backoffs)
            if _LEFT_OUT in ids:
                rows = rows.take(np.flatnonzero(np.min(words, axis=0) != _LEFT_OUT))
        return row_blocks(rows, model, self.highest, self.forest.task_of_word)

    def gather(self, task: int, blocks: list[bytes]) -> _Merged:
        unigrams = np.stack([10**sender.unigrams.log_probs for sender in self.senders.value])
        tree, models, is_context, flaws = merge(blocks, unigrams, self.highest)
        if flaws:
            return _Merged(np.zeros(0), np.zeros(0), flaws)
        self.forest.write_tree(task, tree, is_context)
        self.separate.write(task, *(model.probabilities for model in models))
        found = [self.forest.text_probabilities(task, tree, model) for model in models]
        return _Merged(np.diff(tree.offsets[tree.depths]), np.stack(found), [])


def build(work: Work, sources: MixSources, own: OwnModel | None) -> Mixed:
    stored = [StoredModel(own.model, own.vocab)] if own else []
    components, rules = read_components(work, [*stored, *sources.models]), sources.rules
    words = pa.array([*SPECIAL_TOKENS, *rules.words])
    if not rules.lexicon:
        words = pc.unique(pa.concat_arrays([each.words for each in components]))
    senders = [_sender(each, words) for each in components]
    highest = max(2, *(each.highest for each in components))  # KenLM loads no unigram model.
    forest = Forest(work.folder, _task_words(work, components, senders, highest))
    spelled = pa.concat_arrays([pa.array([rules.unknown_word]), words[UNK + 1 :]])
    write_arrow(pa.table({"token": spelled}), work.folder / WORDS_NAME)
    (work.folder / RULES_NAME).write_json(asdict(rules))
    split = _store_text(work, words, _own_text(work, own) if own else _given_text(work, sources))

    mixing = _Mixing(forest, highest, work.cluster.share(senders), Shelf(work.scratch / "separate"))
    items = [(n, part) for n, each in enumerate(components) for part in (None, *each.parts)]
    merged: list[_Merged] = work.cluster.exchange(
        mixing.scatter, items, mixing.gather, len(forest.tasks), step="merging n-grams"
    )
    for flaw in (flaw for each in merged for flaw in each.flaws):
        raise _explain(flaw, components[flaw.model], words)
    found = np.concatenate([each.probabilities for each in merged], axis=1)
    found, given = found[:, found.any(axis=0) & (split == "valid")], work.settings.arpa.weights
    weights = np.array(given or fit_weights(found).round(6).clip(1e-6))
    weights = (weights / weights.sum()).tolist()
    mix = partial(_mix, forest, mixing.separate, weights)
    probabilities = work.cluster.map(mix, forest.tasks, step="mixing")
    return Mixed(
        names=[OWN_NAME] * len(stored) + work.settings.arpa.mix,
        weights=weights,
        fitted_tokens=None if given else found.shape[1],
        outside_lexicon=list(map(_share_left_out, components, senders)),
        rows=[len(words), *np.sum([each.rows[1:] for each in merged], axis=0).tolist()],
        task_words=forest.task_words,
        unknown_words=1 if rules.lexicon else max(each.unknown_words for each in components),
        measured_on=split,
        bits_per_char=forest.bits_per_char(probabilities),
    )


def _mix(forest: Forest, separate: Shelf, weights: list[float], task: int) -> np.ndarray:
    tree = Tree(*forest.trees.read(task))
    model = mixed(tree, separate.view(task), weights)
    forest.models.write(task, *model)
    return forest.text_probabilities(task, tree, model)


def _sender(component: Component, words: pa.Array) -> _Sender:
    ids = as_numpy(pc.index_in(component.words, words).fill_null(_LEFT_OUT))
    log_unknown = np.float32(np.log10(component.unknown_class))
    log_probs, log_backoffs = np.zeros((2, len(words)), np.float32)
    log_probs[:], is_kept = -np.inf, ids != _LEFT_OUT
    log_probs[ids[is_kept]] = component.unigrams.log_probs[is_kept]
    log_backoffs[ids[is_kept]] = component.unigrams.log_backoffs[is_kept]
    log_probs[UNK], log_probs[BOS] = log_probs[UNK] + log_unknown, -np.inf
    unigrams = ModelRows([np.arange(len(words), dtype=np.int32)], log_probs, log_backoffs)
    return _Sender(component.folder, component.highest, ids, log_unknown, unigrams)


def _share_left_out(component: Component, sender: _Sender) -> float:
    return round(float(np.sum(10 ** component.unigrams.log_probs[sender.ids == _LEFT_OUT])), 4)


def _task_words(
    work: Work, components: list[Component], senders: list[_Sender], highest: int
) -> list[int]:
    loads = np.ones(len(senders[0].unigrams.log_probs), np.int64)
    for component, sender in zip(components, senders, strict=True):
        is_kept = sender.ids != _LEFT_OUT
        loads[sender.ids[is_kept]] += component.loads[is_kept]
    tasks = work.cluster.partitions(int(loads.sum()) * memory_per_row(highest, len(components)))
    return [0, *(group.stop for group in even_groups(loads, tasks))]


def _explain(flaw: Flaw, component: Component, words: pa.Array) -> Exception:
    if not isinstance(component.source, SourceFile):
        return RuntimeError(f"A stored model has a {flaw}")
    ngram = pc.index_in(words.take(flaw.words), component.words).to_pylist()
    return ArpaReader(component.source).flaw(ngram, is_repeated=flaw.is_repeated)


def _own_text(work: Work, own: OwnModel) -> dict[str, Tokens]:
    """Without the sentences that training has seen, which would favour this corpus's model."""
    texts = corpus_of(work, own.corpus, work.settings.input).held_out()
    is_new = {split: held_out_sentences(own.text, own.repeats, split)[1] for split in texts}
    return {
        split: text.keep(spread(is_new[split], text.sentence_offsets))
        for split, text in texts.items()
    }


def _given_text(work: Work, sources: MixSources) -> dict[str, Tokens]:
    reader, tokenizer, texts = (
        SerialReader(work.settings.by_key()),
        tokenizer_for(sources.rules),
        {},
    )
    for split, files in sources.held_out.items():
        batches = (batch for file in files for batch in reader.read(file))
        if cut := [tokens for batch in batches for tokens in tokenizer.cut_batches(batch.texts)]:
            texts[split] = Tokens.concatenate(cut)
    reader.finish()
    return texts


def _store_text(work: Work, words: pa.Array, texts: dict[str, Tokens]) -> str | None:
    """The validation text, or else the test text, as a stream of ids. Returns which it was."""
    split = next((name for name in ("valid", "test") if name in texts and texts[name].values), None)
    stream, chars = np.zeros(0, np.int32), 0
    if split:
        tokens, offsets = texts[split].values, texts[split].sentence_offsets
        ids = as_numpy(pc.index_in(tokens, words.cast(tokens.type)).fill_null(UNK))
        opens = np.ones(len(offsets) - 1, bool)
        stream = Sentences(ids, offsets, np.flatnonzero(opens), opens).stream()
        chars = pc.sum(pc.utf8_length(tokens)).as_py()
    write_arrays([stream, np.array([chars])], work.folder / TEXT_NAME)
    return split
