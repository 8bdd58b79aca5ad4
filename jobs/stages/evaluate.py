"""The figures of the held-out text, the mixing weight, and the scores on the user's files."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jobs.stage import Work
from nnlm.arrays.spans import spread
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS
from nnlm.ids.vocabulary import Vocabulary
from nnlm.language.figures import sum_texts, total_score, without_infinities
from nnlm.language.held_out import Corpus
from nnlm.language.lexicon import EncodedTexts, stream_of
from nnlm.language.pairs import Pairs
from nnlm.language.scoring import DEFAULT_MIX_WEIGHT, Scorer, fit_mix_weight, mix
from nnlm.language.texts import Reader, separately
from nnlm.ngram.index import NgramScorer, NgramSet
from nnlm.ngram.model_tables import ModelPart, ModelRows, model_parts
from nnlm.settings.corpus import InputSettings
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import (
    Encoded,
    Evaluation,
    NeuralModel,
    NgramModel,
    RareWords,
    Repeats,
    Svd,
    TextScore,
    Tokenized,
    Vocab,
)
from nnlm.store.tables import as_numpy, read_arrow
from nnlm.text.rules import TextRules
from nnlm.text.tokenizer import tokenizer_for
from nnlm.text.tokens import Tokens
from nnlm.vectors.arrays import read_vectors
from nnlm.vectors.evaluation import evaluate_files

if TYPE_CHECKING:
    from pyspark import Broadcast

Questions = dict[str, tuple[np.ndarray, np.ndarray | None, np.ndarray]]
"""Streams with their targets and their unknown words, by split or by file."""


class HeldOut(NamedTuple):
    sentences: EncodedTexts
    stream: np.ndarray
    is_new: np.ndarray
    """For each sentence, false if it also occurs in training."""

    @property
    def targets(self) -> np.ndarray:
        targets = self.stream != BOS
        targets[targets] = spread(self.is_new, self.sentences.offsets)
        return targets

    def figures(self, log_probs: np.ndarray) -> TextScore:
        """From the log probabilities of the targets."""
        everywhere = np.zeros(len(self.sentences.ids))
        everywhere[spread(self.is_new, self.sentences.offsets)] = log_probs
        sums = sum_texts(self.sentences, everywhere, True)
        return without_infinities(total_score(sums[self.is_new]))


def build(
    work: Work,
    corpus: Built[Tokenized],
    encoded: Built[Encoded],
    repeats: Built[Repeats],
    vocab: Built[Vocab],
    rare: Built[RareWords] | None,
    ngram: Built[NgramModel] | None,
    neural: Built[NeuralModel] | None,
    svd: Built[Svd] | None,
) -> Evaluation:
    files = work.settings.evaluate
    texts, pairs = dict[str, HeldOut](), list[Pairs]()
    if ngram or neural:
        reader = Reader.open(corpus, vocab, rare)
        held_out = corpus_of(work, corpus, work.settings.input).held_out()
        texts = dict(_held_out_texts(reader, held_out, encoded, repeats))
        pairs = [Pairs.read(file, reader) for file in files.pairs]
    questions: Questions = {
        split: (text.stream, text.targets, text.sentences.unknown) for split, text in texts.items()
    }
    questions |= {each.file: (separately(each.texts), None, each.texts.unknown) for each in pairs}
    log_probs = _log_probs(work, ngram, neural, questions)

    weight = None
    if ngram and neural:
        weight = (
            fit_mix_weight(*log_probs["valid"].values()) if "valid" in texts else DEFAULT_MIX_WEIGHT
        )
        for by_model in log_probs.values():
            by_model["mix"] = mix(by_model["ngram"], by_model["nnlm"], weight)
    measured = Evaluation(
        perplexity={
            split: {model: text.figures(scores) for model, scores in log_probs[split].items()}
            for split, text in texts.items()
        },
        repeated_share=repeats.result.repeated_share,
        mix_weight=weight,
        vectors={
            kind: evaluate_files(
                read_vectors(built),
                Vocabulary.read(vocab.folder),
                files.similarity,
                files.analogy,
                tokenizer_for(TextRules.read(corpus.folder)).cut,
            )
            for kind, built in (("nnlm", neural), ("svd", svd))
            if built and (files.similarity or files.analogy)
        },
        pairs=[each.judge(*scored) for each in pairs for scored in log_probs[each.file].items()],
    )
    (work.folder / "figures.json").write_json(vars(measured))
    return measured


def corpus_of(work: Work, corpus: Built[Tokenized], settings: InputSettings) -> Corpus:
    part_bytes = 4 * corpus.result.tokens
    for_each = partial(work.cluster.map, step="reading held-out text", total_bytes=part_bytes)
    return Corpus.of(work.settings.output_location(), corpus, settings, for_each)


def _held_out_texts(
    reader: Reader, held_out: dict[str, Tokens], encoded: Built[Encoded], marks: Built[Repeats]
) -> Iterator[tuple[str, HeldOut]]:
    for split, tokens in held_out.items():
        text, is_new = held_out_sentences(encoded, marks, split)
        each_alone = np.arange(len(text) + 1)
        sentences = reader.encode(Tokens(tokens.values, tokens.sentence_offsets, each_alone))
        if is_new.any():
            yield split, HeldOut(sentences, stream_of(sentences, text.opens), is_new)


def held_out_sentences(
    encoded: Built[Encoded], marks: Built[Repeats], split: str
) -> tuple[Sentences, np.ndarray]:
    """As ids, and for each whether training lacks it."""
    files = [shard["file"] for shard in encoded.result.shards[split]]
    text = Sentences.concatenate([Sentences.read(encoded.folder / file) for file in files])
    return text, ~np.concatenate([as_numpy(read_arrow(marks.folder / f)[0]) for f in files])


def _log_probs(
    work: Work,
    ngram: Built[NgramModel] | None,
    neural: Built[NeuralModel] | None,
    questions: Questions,
) -> dict[str, dict[str, np.ndarray]]:
    """For each question, by model."""
    streams = [stream for stream, *_ in questions.values()]
    scorers = scorers_for(work, ngram, neural, np.concatenate(streams)) if streams else {}
    log_probs: dict[str, dict[str, np.ndarray]] = {name: {} for name in questions}
    for done, (name, model) in enumerate(product(questions, scorers)):
        work.progress("scoring", done, len(questions) * len(scorers), "passes")
        stream, targets, unknown = questions[name]
        log_probs[name][model] = scorers[model].log_probs(stream, targets, unknown=unknown)
    return log_probs


def scorers_for(
    work: Work,
    ngram: Built[NgramModel] | None,
    neural: Built[NeuralModel] | None,
    stream: np.ndarray,
) -> dict[str, Scorer]:
    """The n-gram model has just the rows that `stream` needs: all may not fit on the driver."""
    scorers: dict[str, Scorer] = {}
    if ngram:
        order, parts = ngram.result.order, model_parts(ngram)
        pick = partial(_pick, work.cluster.share(NgramSet(stream, order)), ngram.folder, order)
        rows = work.cluster.map(pick, parts, step="looking up n-grams", total_bytes=ngram.size)
        scorers["ngram"] = NgramScorer.of(rows, order)
    if neural:
        from nnlm.neural.scoring import NeuralScorer

        scorers["nnlm"] = NeuralScorer(neural.folder, work.settings.train.device)
    return scorers


def _pick(
    wanted: "Broadcast[NgramSet]", folder: Location, order: int, part: ModelPart
) -> ModelRows:
    return wanted.value.pick(ModelRows.read(folder, part, order))
