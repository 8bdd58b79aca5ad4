"""What each stage returns, for later stages and queries to read beside its files.

Results are stored as JSON, so their fields hold only its types. A field that is added needs a
default, which the results stored before then take.
"""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, NotRequired, Self, TypedDict, dataclass_transform


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True)
class Result:
    """Each subclass is a frozen dataclass, and names the stage that returns it."""

    stage: ClassVar[str]

    def __init_subclass__(cls, stage: str) -> None:
        cls.stage = stage
        dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})


class SkippedFile(TypedDict):
    source: str
    reason: str


class Layout(TypedDict):
    """One way in which files were read, with the first such file."""

    read_as: str
    files: int
    source: str
    first_text: str


class Tokenized(Result, stage="tokenize"):
    files: int
    bytes: int
    files_tokenized: int
    """The others were in the cache."""
    skipped: list[SkippedFile]
    records_read: int
    records_kept: int
    dropped: dict[str, int]
    rejected_examples: list[str]
    documents: int
    tokens: int
    stopwords_removed: int
    duplicate_sentences: int
    entries_without_effect: list[str]
    layouts: list[Layout] = field(default_factory=list)
    records_with_markup: int = 0
    learned_words: int = 0


class Vocab(Result, stage="vocab"):
    size: int
    types: int
    tokens: int
    unknown: int
    sentences: int
    min_count: int | None


class WordCounts(Result, stage="word_counts"):
    rows_by_file: list[int]
    sentences: int


class Terms(Result, stage="terms"):
    rows: int
    good: int
    """Those that are in `user_dict.txt`."""


class RareWords(Result, stage="rare_words"):
    rows: int


class Shard(TypedDict):
    file: str
    tokens: int
    sentences: int
    edge_documents: list[int]
    """Its first and last, which other shards may share."""


class Encoded(Result, stage="encode"):
    shards: dict[str, list[Shard]]
    """By split, in reading order."""


class Repeats(Result, stage="heldout"):
    repeated_share: dict[str, float]


class TopNgram(TypedDict):
    ids: list[int]
    count: int


class NgramCounts(Result, stage="ngrams"):
    ranges: list[int]
    rows: list[int]
    counts_of_counts: list[list[int]]
    top: dict[str, list[TopNgram]]
    """By order."""


class NgramModel(Result, stage="ngram_lm"):
    order: int
    rows: list[int]
    discounts: list[list[float]]
    fallback_orders: list[int]
    parts: list[list[int]]
    """The fields of each `ModelPart`."""


class Mixed(Result, stage="arpa_mix"):
    names: list[str]
    weights: list[float]
    fitted_tokens: int | None
    """How many tokens the weights were fitted on. None if they were given."""
    outside_lexicon: list[float]
    """The share of each model's unigram probability that went with words the lexicon lacks."""
    rows: list[int]
    task_words: list[int]
    """The first pivot of each task, and then the number of words."""
    unknown_words: float
    """How many words the exported `<unk>` is one of."""
    measured_on: str | None
    """The split of the text that is stored with it."""
    bits_per_char: float | None


class Ranked(Result, stage="arpa_rank"):
    is_tuned: bool = False
    bits_per_char: float | None = None
    """Of the whole model, once it was tuned."""


class Arpa(Result, stage="arpa"):
    """It has figures only if it was written from the mixed model."""

    rows: list[int] = field(default_factory=list)
    bits_per_char: float | None = None


class Cooccurrences(Result, stage="cooccur"):
    rows_by_file: list[int]
    row_starts: list[int]


class TermCounts(Result, stage="termdoc"):
    rows: int
    documents: int


class Svd(Result, stage="svd"):
    cells: int
    passes: int
    singular_values: list[float]


class Windows(Result, stage="windows"):
    shards: dict[str, dict[str, list[int]]]
    """By split and by file, the number of targets in each row group."""


class NeuralModel(Result, stage="train"):
    epochs: float
    tokens: int
    seconds: float
    tokens_per_second: float
    parameters: int
    valid_perplexity: float | None
    batch_size: int
    precision: str
    device: str
    ranks: int
    backend: str | None
    layers: int | None = None
    width: int | None = None
    cut_from_epochs: float | None = None
    """The epochs that were planned, if `train.max_minutes` ended training before them."""


class TextScore(TypedDict):
    """In what is stored, None stands for infinity."""

    bits_per_char: float | None
    """Absent, like `chars`, from the figures of a run that scored `<unk>` as a word."""
    perplexity: float | None
    perplexity_in_vocab: float | None
    tokens: int
    oov: int
    oov_rate: float
    chars: int
    log10_prob: float | None


class PairScore(TypedDict):
    file: str
    kind: Literal["pairs"]
    model: str
    score: float | None
    """The share of the covered pairs in which the better text has the higher probability."""
    covered: int
    total: int
    skipped_lines: list[int]


class VectorScore(TypedDict):
    file: str
    kind: Literal["similarity", "analogy"]
    score: float | None
    """Spearman's correlation or the 3CosAdd accuracy. None if too little is covered."""
    score_mul: NotRequired[float | None]
    covered: int
    total: int
    skipped_lines: list[int]


class Evaluation(Result, stage="evaluate"):
    perplexity: dict[str, dict[str, TextScore]]
    """By split and by model."""
    repeated_share: dict[str, float]
    mix_weight: float | None
    vectors: dict[str, list[VectorScore]]
    pairs: list[PairScore] = field(default_factory=list)


class RowExample(TypedDict):
    text: str
    adjusted_bits: float | None
    kept: bool


class Filtered(Result, stage="filter"):
    files: int
    bytes: int
    layouts: list[Layout]
    skipped: list[SkippedFile]
    rejected_examples: list[str]
    model: str
    rows: int
    dropped: dict[str, int]
    dropped_examples: dict[str, RowExample]
    levels: list[tuple[float, RowExample]]
    """Rows from the best to the worst, each with the share of the ranked rows that are better."""
