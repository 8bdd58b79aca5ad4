"""Every stage, declared once, in an order in which they can run.

A stage's parameters are its inputs, and one that may be None is read only if the run has it. Its
code is imported when it is called, so that planning a run loads neither numba nor PyTorch.
"""

from collections.abc import Callable
from typing import Any, cast

from jobs.mix_sources import MixSources, mix_sources
from jobs.sources import CorpusSources, corpus_sources, evaluation_files, small_files
from jobs.stage import Cached, Stage, Work
from jobs.warm_start import WarmStart, find_warm_start
from nnlm.settings import Settings
from nnlm.settings.models import NO_ZERO_IN_ARPA
from nnlm.store.layout import ARPA_NAME, REPORT_NAME
from nnlm.store.record import Builds, Built
from nnlm.store.results import (
    Arpa,
    Cooccurrences,
    Encoded,
    Evaluation,
    Mixed,
    NeuralModel,
    NgramCounts,
    NgramModel,
    Ranked,
    RareWords,
    Repeats,
    Result,
    Svd,
    TermCounts,
    Terms,
    Tokenized,
    Vocab,
    Windows,
    WordCounts,
)

_READING = ("input.format", "input.encoding", "input.text_field", "input.document")
_LAYOUT = ("input.columns", "input.markup", "input.unwrap", "text.links", "text.speech")
_DROPPING = ("input.dedup", "input.error_budget", "input.allow_truncated")
CUTTING = ("text.tokenizer", "text.normalize", "text.sentences", "text.lowercase", "text.simplify")
STAGES: dict[str, Stage] = {}


def stage(**options: Any) -> Callable[[Callable], Stage]:
    """`options` are the fields of `Stage`."""
    return lambda function: STAGES.setdefault(function.__name__, Stage(function, **options))


@stage(
    version=3,
    settings=(*_READING, *_LAYOUT, *CUTTING, "text.learn_words", *_DROPPING),
    sources=corpus_sources,
)
def tokenize(work: Work, sources: CorpusSources) -> Cached[Tokenized]:
    """Read the files and cut their text into sentences and tokens."""
    from jobs.stages.tokenize import build

    return build(work, sources)


@stage(settings=("input.holdout",), comes_with=(Vocab,))
def documents(work: Work, corpus: Built[Tokenized]) -> Result:
    """List each document with its source and split."""
    from jobs.stages.documents import build

    return build(work, corpus)


@stage(
    settings=("input.holdout", "vocab.min_count", "vocab.max_size"),
    sources=lambda settings: small_files(settings.vocab.file),
)
def vocab(work: Work, corpus: Built[Tokenized]) -> Vocab:
    """Count the words and give them ids."""
    from jobs.stages.vocab import build

    return build(work, corpus)


@stage(comes_with=(Vocab,))
def word_counts(work: Work, corpus: Built[Tokenized]) -> WordCounts:
    """Count every word of the whole corpus."""
    from jobs.stages.word_counts import build

    return build(work, corpus)


@stage()
def terms(work: Work, corpus: Built[Tokenized]) -> Terms:
    """Find the corpus's own words and phrases."""
    from jobs.stages.terms import build

    return build(work, corpus)


@stage(comes_with=(NgramModel | NeuralModel,))
def rare_words(work: Work, corpus: Built[Tokenized], vocab: Built[Vocab]) -> RareWords:
    """Count the words that the vocabulary left out, to spell unknown ones."""
    from jobs.stages.rare_words import build

    return build(work, corpus, vocab)


@stage(published_as="")
def encode(work: Work, corpus: Built[Tokenized], vocab: Built[Vocab]) -> Encoded:
    """Write each split as ids."""
    from jobs.stages.encode import build

    return build(work, corpus, vocab)


@stage(published_as="")
def heldout(work: Work, text: Built[Encoded]) -> Repeats:
    """Find the held-out sentences that training has, or nearly has."""
    from jobs.stages.heldout import build

    return build(work, text)


@stage(version=2, settings=("ngram.order",))
def ngrams(work: Work, text: Built[Encoded], vocab: Built[Vocab]) -> NgramCounts:
    """Count the n-grams."""
    from jobs.stages.ngrams import build

    return build(work, text, vocab)


@stage(version=2, settings=("ngram",))
def ngram_lm(work: Work, counts: Built[NgramCounts], vocab: Built[Vocab]) -> NgramModel:
    """Smooth the counts into a language model."""
    from jobs.stages.ngram_lm import build

    return build(work, counts, vocab)


def _own_model(settings: Settings) -> list[type[Result]]:
    return [] if settings.only_mixes else [NgramModel, Vocab, Tokenized, Encoded, Repeats]


def _why_no_arpa(settings: Settings) -> str | None:
    return NO_ZERO_IN_ARPA if settings.ngram.smoothing == "mle" else None


@stage(
    settings=("arpa.mix", "arpa.weights", *_READING, *_LAYOUT, *CUTTING),
    sources=mix_sources,
    picks=_own_model,
    on_request=True,
    refusal=_why_no_arpa,
    published_as="",
)
def arpa_mix(
    work: Work,
    sources: MixSources,
    model: Built[NgramModel] | None,
    vocab: Built[Vocab] | None,
    corpus: Built[Tokenized] | None,
    text: Built[Encoded] | None,
    repeats: Built[Repeats] | None,
) -> Mixed:
    """Interpolate the n-gram model with those of arpa.mix."""
    from jobs.stages.arpa_mix import OwnModel, build

    if model and vocab and corpus and text and repeats:
        return build(work, sources, OwnModel(model, vocab, corpus, text, repeats))
    return build(work, sources, None)


@stage(version=2, on_request=True, refusal=_why_no_arpa, published_as="")
def arpa_rank(work: Work, mixed: Built[Mixed]) -> Ranked:
    """Tune the model, and rank its n-grams by what they are worth for their bytes."""
    from jobs.stages.arpa_rank import build

    return build(work, mixed)


def _exported_model(settings: Settings) -> list[type[Result]]:
    if settings.arpa.max_mb:
        return [Mixed, Ranked]
    is_changed = settings.arpa.mix or settings.arpa.weights or settings.text.lexicon
    return [Mixed] if is_changed else [NgramModel, Vocab]


@stage(
    version=3,
    settings=("arpa.max_mb",),
    picks=_exported_model,
    on_request=True,
    copies=(ARPA_NAME,),
    refusal=_why_no_arpa,
)
def arpa(
    work: Work,
    model: Built[NgramModel] | None,
    vocab: Built[Vocab] | None,
    mixed: Built[Mixed] | None,
    ranked: Built[Ranked] | None,
) -> Arpa:
    """Write the n-gram model as model.arpa."""
    from jobs.stages.arpa import write_mixed, write_smoothed

    if model and vocab:
        return write_smoothed(work, model, vocab)
    return write_mixed(work, cast(Built[Mixed], mixed), ranked)


@stage(version=2, settings=("cooccur",))
def cooccur(work: Work, text: Built[Encoded], vocab: Built[Vocab]) -> Cooccurrences:
    """Count which words stand near each other."""
    from jobs.stages.cooccur import build

    return build(work, text, vocab)


@stage(on_request=True)
def glove(work: Work, matrix: Built[Cooccurrences], vocab: Built[Vocab]) -> None:
    """Write the vocabulary and co-occurrences as GloVe's tools read them."""
    from jobs.stages.glove import build

    build(work, matrix, vocab)


@stage(version=2)
def termdoc(
    work: Work, text: Built[Encoded], vocab: Built[Vocab], corpus: Built[Tokenized]
) -> TermCounts:
    """Count each word in each document."""
    from jobs.stages.termdoc import build

    return build(work, text, vocab, corpus)


def _svd_source(settings: Settings) -> list[type[Result]]:
    if settings.svd.subsampled:
        return [Encoded]
    return [Cooccurrences if settings.svd.source == "cooccur" else TermCounts]


@stage(version=5, settings=("svd", "cooccur"), picks=_svd_source)
def svd(
    work: Work,
    vocab: Built[Vocab],
    text: Built[Encoded] | None,
    pairs: Built[Cooccurrences] | None,
    by_document: Built[TermCounts] | None,
) -> Svd:
    """Reduce a count matrix to word vectors."""
    from jobs.stages.svd import build

    return build(work, vocab, text, pairs, by_document)


@stage(comes_with=(Svd,), uses_spark=False, published_as="export")
def svd_bin(work: Work, vectors: Built[Svd], vocab: Built[Vocab]) -> None:
    """Write the SVD vectors as svd.bin."""
    from jobs.stages.export import build

    build(work, ["svd.bin"], vectors, vocab)


@stage(
    version=2,
    on_request=True,
    copies=("svd.txt", "svd.parquet"),
    uses_spark=False,
    published_as="export",
)
def export_svd(work: Work, vectors: Built[Svd], vocab: Built[Vocab]) -> None:
    """Write the SVD vectors as svd.txt and svd.parquet too."""
    from jobs.stages.export import build

    build(work, export_svd.copies, vectors, vocab)


@stage(version=2, settings=("model.preset", "model.context"))
def windows(work: Work, text: Built[Encoded], repeats: Built[Repeats]) -> Windows:
    """Write the shards that the neural model trains on."""
    from jobs.stages.windows import build

    return build(work, text, repeats)


@stage(
    version=8,
    settings=("model", "train"),
    sources=find_warm_start,
    uses_spark=False,
    repeatable=False,
)
def train(
    work: Work, windows: Built[Windows], vocab: Built[Vocab], sources: WarmStart
) -> NeuralModel:
    """Train the neural language model."""
    from jobs.stages.train import build

    return build(work, windows, vocab, sources.whole_stages())


@stage(comes_with=(NeuralModel,), uses_spark=False, published_as="export")
def nnlm_bin(work: Work, vectors: Built[NeuralModel], vocab: Built[Vocab]) -> None:
    """Write the neural model's vectors as nnlm.bin."""
    from jobs.stages.export import build

    build(work, ["nnlm.bin"], vectors, vocab)


@stage(
    version=2,
    on_request=True,
    copies=("nnlm.txt", "nnlm.parquet"),
    uses_spark=False,
    published_as="export",
)
def export_nnlm(work: Work, vectors: Built[NeuralModel], vocab: Built[Vocab]) -> None:
    """Write the neural model's vectors as nnlm.txt and nnlm.parquet too."""
    from jobs.stages.export import build

    build(work, export_nnlm.copies, vectors, vocab)


@stage(
    version=2,
    settings=("evaluate",),
    sources=evaluation_files,
    comes_with=(NgramModel, NeuralModel),
)
def evaluate(
    work: Work,
    corpus: Built[Tokenized],
    text: Built[Encoded],
    repeats: Built[Repeats],
    vocab: Built[Vocab],
    rare: Built[RareWords] | None,
    ngram: Built[NgramModel] | None,
    neural: Built[NeuralModel] | None,
    svd: Built[Svd] | None,
) -> Evaluation:
    """Score the models and the vectors, and fit the mixing weight."""
    from jobs.stages.evaluate import build

    return build(work, corpus, text, repeats, vocab, rare, ngram, neural, svd)


@stage(version=2)
def report(work: Work, measured: Built[Evaluation], stages: Builds) -> None:
    """Draw the report page."""
    from nnlm.report.page import render_report

    page = render_report(stages, work.run, work.settings.input.paths)
    # A file's name may hold bytes that are not text.
    (work.folder / REPORT_NAME).write_bytes(page.encode(errors="replace"))
