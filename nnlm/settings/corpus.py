"""The settings that decide what the text is: `input`, `text` and `vocab`."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from nnlm.settings.section import Place, Places, Section

FormatName = Literal[
    "text", "jsonl", "json", "csv", "tsv", "xlsx", "parquet", "arrow",
    "html", "dump", "subtitles", "tagged", "conll",
]  # fmt: skip
_NamesOrNumbers = BeforeValidator(lambda value: [value] if type(value) in (str, int) else value)
_ColumnNumbers = Annotated[list[PositiveInt], Field(min_length=1)]
_Numbers = BeforeValidator(lambda value: [value] if type(value) is int else value)
# Files that people call GB2312 hold the rarer characters of its successors, as browsers know.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "utf-8-sig": "utf-8"}


class InputSettings(Section):
    paths: Places = []
    """Files, folders or patterns of text to learn from."""
    valid: Places = []
    """Validation text. Giving this or `test` turns `holdout` off."""
    test: Places = []
    """Test text."""
    holdout: float = Field(default=0.02, ge=0, lt=0.5)
    """The share of the text set aside for each of valid and test, up to about 100,000 tokens."""
    document: Literal["line", "file"] = "line"
    """What one document is in a plain text file."""
    format: FormatName | None = None
    """By default the extension tells, and the content of a file that may be plain text."""
    text_field: Annotated[list[str | PositiveInt], _NamesOrNumbers, Field(min_length=1)] = ["text"]
    """The field or column that holds the text, such as `body.text`, or its number in a table with
    no header. Several are joined as lines."""
    columns: Annotated[Literal["auto", "all"] | _ColumnNumbers, _Numbers] = "auto"
    """In a text file with id or label columns, the numbers of those that hold the text. `all`
    takes whole lines."""
    markup: Literal["auto", "strip", "keep"] = "auto"
    """HTML tags, entities and terminal colour codes inside a text. `auto` removes them where they
    are plainly markup, and `strip` removes tags of any name."""
    unwrap: Literal["auto"] | bool = "auto"
    """Join the lines of hard-wrapped paragraphs in a text file."""
    encoding: str | None = None
    """The encoding of input files without a byte-order mark. By default each one's is detected."""
    dedup: bool | Literal["documents", "sentences", "near"] = False
    """Keep only the first of equal documents or sentences. `true` means documents, and `near`
    drops their near-copies too."""
    error_budget: float = Field(default=0.01, ge=0, le=1)
    """The share of records that may be damaged before the run fails. Above 0, ten may be too."""
    allow_truncated: bool = False
    """Use what is left of a compressed file or archive that breaks off, instead of failing."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            b"\n".decode(name, "replace")  # Some codecs, such as hex, are not for text.
            name = codecs.lookup(name).name
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not an encoding, such as utf-8 or gb18030") from None
        return _SUPERSETS.get(name, name)


class TextSettings(Section):
    tokenizer: Literal["jieba", "char", "whitespace"] = "jieba"
    """`whitespace` takes tokenized text as it is, with a sentence on each line."""
    normalize: bool = True
    """Fold full-width letters and digits, and keep words of any script, numbers and emoji whole.
    False gives exactly `jieba.lcut`'s tokens, less whitespace and control characters."""
    links: bool = True
    """Under `normalize`, keep a link, an e-mail address or an @name in ASCII as one token."""
    sentences: bool = True
    """Split at sentence punctuation. A line end always ends a sentence."""
    lowercase: bool = False
    """Put tokens in lower case."""
    simplify: bool = False
    """Convert traditional characters to simplified ones."""
    stopwords: Place | None = None
    """A file of words, one on each line, that leave the whole run."""
    user_dict: Place | None = None
    """A dictionary in jieba's format: a word, an optional frequency and an optional tag."""
    learn_words: bool = False
    """Find the training text's own terms, and keep each as one token, in queries too."""
    speech: bool = False
    """Text as it is spoken: no punctuation, and numbers, dates and units in words."""
    lexicon: Place | None = None
    """A decoder's lexicon or `words.txt`. Text is cut into its words only, and it is the
    vocabulary."""

    @model_validator(mode="after")
    def _has_one_source_of_words(self) -> Self:
        if self.lexicon and self.learn_words:
            raise ValueError(
                "learn_words would make words that the lexicon lacks; drop one of them"
            )
        return self


class VocabSettings(Section):
    min_count: int | None = Field(default=None, ge=1)
    """Rarer words become `<unk>`. By default 1 below 10,000 tokens, 2 below 500,000, 3 below five
    million, and 5 from there on."""
    max_size: int = Field(default=200_000, ge=0)
    """The most words to keep, beside the three special tokens. 0 for no cap."""
    file: Place | None = None
    """A fixed word list, one on each line, or an earlier run's `vocab` folder. Ids follow its
    order, and the two settings above do not apply."""
