"""The user's files that stages read, looked at before any work so that a mistake shows at once."""

import hashlib
from dataclasses import dataclass

from nnlm.corpus.files import SourceFile, list_files
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.names import fingerprint
from nnlm.text.rules import TextRules

_ALL_SKIPPED = "its files were skipped. Save PDF, Word and other such files as text first."


@dataclass(frozen=True)
class CorpusSources:
    files: dict[str, list[SourceFile]]
    """By split, as the user gave them."""
    skipped: dict[str, str]
    rules: TextRules
    holdout: float | None = None
    """Only if words are learned, since it decides from which text."""

    @property
    def signature(self) -> dict[str, str]:
        signature = {
            "text.stopwords": fingerprint(self.rules.stopwords),
            "text.user_dict": fingerprint(self.rules.user_dict),
            "text.lexicon": fingerprint([self.rules.lexicon, self.rules.unknown_word]),
            "the list of skipped files": fingerprint(self.skipped),
        }
        if self.holdout is not None:
            signature["input.holdout"] = str(self.holdout)
        for split, files in self.files.items():
            suffix = "" if split == "train" else f" ({split})"
            signature |= {file.source + suffix: file.stamp for file in files}
        return signature


class Missing:
    """The sources of a stage that was not asked for, if they cannot be read. No build fits them."""

    @property
    def signature(self) -> dict[str, str]:
        return {"a source that cannot be read": ""}


def corpus_sources(settings: Settings) -> CorpusSources:
    if not settings.input.paths:
        raise NnlmError("There is no input. Name a file or folder, or set input.paths.")
    _refuse_output_as_corpus(settings)
    _refuse_missing_word_lists(settings)
    given = {
        "train": settings.input.paths,
        "valid": settings.input.valid,
        "test": settings.input.test,
    }
    files, skipped = {}, dict[str, str]()
    for split, places in given.items():
        listing = list_files(places)
        files[split] = listing.files
        skipped |= listing.skipped
    held_out = {file.identity for file in files["valid"] + files["test"]}
    left = [file for file in files["train"] if file.identity not in held_out]
    if files["train"] and not left:
        raise NnlmError(
            "Every input file is also in input.valid or input.test: none is left to train."
        )
    files["train"] = left
    for split, places in given.items():
        if places and not any(file.size for file in files[split]):
            reasons = "".join(
                f"\n  skipped {name}: {why}" for name, why in list(skipped.items())[:5]
            )
            cause = "it is empty." if not skipped else _ALL_SKIPPED
            raise NnlmError(f"There is no text in {', '.join(places[:3])}: {cause}{reasons}")
    holdout = settings.input.holdout if settings.text.learn_words else None
    return CorpusSources(files, skipped, TextRules.from_settings(settings.text), holdout)


def _refuse_missing_word_lists(settings: Settings) -> None:
    for name in ("stopwords", "user_dict", "lexicon"):
        if (file := getattr(settings.text, name)) and not Location.parse(file).exists():
            raise NnlmError(
                f"{file} does not exist. text.{name} names a file, with a word on each line."
            )


def _refuse_output_as_corpus(settings: Settings) -> None:
    if settings.output in settings.input.paths:
        inside = Location.parse(str(settings.output)) / "out"
        raise NnlmError(
            f"The output is the corpus folder itself. Choose another, such as {inside}."
        )


@dataclass(frozen=True)
class SmallFiles:
    signature: dict[str, str]
    """A hash of each file's content, so that an edit shows whatever its size and time."""


def small_files(*places: str | None) -> SmallFiles:
    files = list_files([place for place in places if place]).files
    return SmallFiles(
        {file.source: hashlib.sha256(file.location.read_bytes()).hexdigest()[:16] for file in files}
    )


def evaluation_files(settings: Settings) -> SmallFiles:
    from nnlm.vectors.questions import read_analogies, read_pairs, read_text_pairs

    for file in settings.evaluate.similarity:
        read_pairs(file)
    for file in settings.evaluate.analogy:
        read_analogies(file)
    for file in settings.evaluate.pairs:
        read_text_pairs(file)
    return small_files(*(file for _, files in settings.evaluate for file in files))
