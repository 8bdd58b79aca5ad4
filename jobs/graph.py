"""Every stage, declared once, in an order in which they can run."""

from difflib import get_close_matches

from jobs.sources import corpus_sources, evaluation_files, small_files
from jobs.stage import Stage
from nnlm.errors import NnlmError
from nnlm.settings import Settings

_READING = ("input.format", "input.encoding", "input.text_field", "input.document")
CUTTING = ("text.tokenizer", "text.normalize", "text.sentences", "text.lowercase", "text.simplify")
_NO_ZERO_IN_ARPA = "ARPA cannot express the zero probabilities of ngram.smoothing = 'mle'"

_STAGES = (
    Stage(
        name="tokenize",
        summary="Read the files and cut their text into sentences and tokens",
        version=2,
        settings=(*_READING, *CUTTING, "input.dedup", "input.error_budget"),
        sources=corpus_sources,
    ),
    Stage(
        name="documents",
        summary="List each document with its source and split",
        needs=("tokenize",),
        settings=("input.holdout",),
    ),
    Stage(
        name="vocab",
        summary="Count the words and give them ids",
        needs=("tokenize",),
        brings=("documents",),
        settings=("input.holdout", "vocab.min_count", "vocab.max_size"),
        sources=lambda settings: small_files(settings.vocab.file),
    ),
    Stage(
        name="encode",
        summary="Write each split as ids",
        needs=("tokenize", "vocab"),
        published_as="",
    ),
    Stage(
        name="heldout",
        summary="Find the held-out sentences that also occur in training",
        needs=("encode",),
        published_as="",
    ),
    Stage(
        name="ngrams",
        summary="Count the n-grams",
        needs=("encode",),
        settings=("ngram.order",),
    ),
    Stage(
        name="ngram_lm",
        summary="Smooth the counts into a language model",
        needs=("ngrams",),
        settings=("ngram",),
    ),
    Stage(
        name="arpa",
        summary="Write the n-gram model as model.arpa",
        needs=("ngram_lm",),
        refusal=lambda settings: _NO_ZERO_IN_ARPA if settings.ngram.smoothing == "mle" else None,
    ),
    Stage(
        name="cooccur",
        summary="Count which words stand near each other",
        needs=("encode",),
        settings=("cooccur",),
    ),
    Stage(
        name="glove",
        summary="Write the vocabulary and co-occurrences as GloVe's tools read them",
        needs=("cooccur",),
        on_request=True,
    ),
    Stage(
        name="termdoc",
        summary="Count each word in each document",
        needs=("encode",),
    ),
    Stage(
        name="svd",
        summary="Reduce a count matrix to word vectors",
        needs=lambda settings: ("encode" if settings.svd.subsampled else settings.svd.source,),
        brings=("export_svd",),
        settings=("svd", "cooccur"),
    ),
    Stage(
        name="export_svd",
        summary="Write the SVD vectors as svd.txt, .bin and .parquet",
        needs=("svd",),
        module="export",
        uses_spark=False,
        published_as="export",
    ),
    Stage(
        name="windows",
        summary="Write the shards that the neural model trains on",
        needs=("encode", "heldout"),
        settings=("model.preset", "model.context"),
    ),
    Stage(
        name="train",
        summary="Train the neural language model",
        version=3,
        needs=("windows",),
        brings=("export_nnlm",),
        settings=("model", "train"),
        uses_spark=False,
        repeatable=False,
    ),
    Stage(
        name="export_nnlm",
        summary="Write the neural model's vectors as nnlm.txt, .bin and .parquet",
        needs=("train",),
        module="export",
        uses_spark=False,
        published_as="export",
    ),
    Stage(
        name="evaluate",
        summary="Measure perplexities and vector scores, and fit the mixing weight",
        needs=("heldout",),
        uses=("ngram_lm", "train", "svd"),
        settings=("evaluate",),
        sources=evaluation_files,
    ),
    Stage(
        name="report",
        summary="Draw the report page",
        needs=("evaluate",),
        uses=("documents", "ngrams", "arpa", "cooccur", "termdoc", "export_svd", "export_nnlm"),
    ),
)
STAGES = {stage.name: stage for stage in _STAGES}
_ALIASES = {"export": ("export_svd", "export_nnlm")}


def plan(settings: Settings) -> list[Stage]:
    """The stages that these settings ask for, with all that they need, in order."""
    names = [name for output in settings.outputs for name in _ALIASES.get(output, (output,))]
    for name in names:
        if name not in STAGES:
            nearest = get_close_matches(name, STAGES, n=1, cutoff=0)[0]
            raise NnlmError(f"There is no output {name!r}. Did you mean {nearest}?")
        if reason := STAGES[name].refusal(settings):
            raise NnlmError(f"{reason}.")
    pending = names or [
        name
        for name, stage in STAGES.items()
        if not stage.on_request and not stage.refusal(settings)
    ]
    pending += ["evaluate"] * settings.gate.is_on
    wanted = set()
    while pending:
        stage = STAGES[pending.pop()]
        if stage.name not in wanted:
            wanted.add(stage.name)
            pending += [*stage.needed(settings), *stage.brings]
    if {"ngram_lm", "train"} <= wanted:  # The mixed model needs its weight.
        wanted.add("evaluate")
    return [stage for stage in _STAGES if stage.name in wanted]
