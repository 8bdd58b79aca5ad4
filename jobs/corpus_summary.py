"""What was read and how, in words: for a run's summary, and beforehand for `nnlm check`."""

from collections.abc import Iterator
from itertools import islice

from nnlm.corpus.files import SourceFile
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.record import Builds
from nnlm.store.results import Layout, NeuralModel, NgramModel, Tokenized, Vocab

SHOWN = 5
SAMPLED_FILES, SAMPLED_KINDS, SAMPLED_MEMBERS = 5, 12, 20
SAMPLED_SMALL_FILES, SMALL_BYTES = 50, 1 << 20


def describe_corpus(stages: Builds) -> Iterator[str]:
    from rich.filesize import decimal

    read = stages.need(Tokenized).result
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in read.dropped.items())
    yield (
        f"Read {read.records_read:,} records from {many(read.files, 'file')} "
        f"({decimal(read.bytes)}): kept {read.records_kept:,}, dropped {dropped or 0}."
    )
    yield from (f"  {line}" for line in map(describe_layout, read.layouts))
    if read.records_with_markup:
        records = many(read.records_with_markup, "record")
        yield f"  Removed tags, entities or colour codes from {records}."
    yield from _some([f"Set aside {example}" for example in read.rejected_examples])
    yield from _some([f"Skipped {file['source']}: {file['reason']}" for file in read.skipped])
    if read.duplicate_sentences:
        yield f"Removed {read.duplicate_sentences:,} repeated sentences."
    if unused := read.entries_without_effect:
        yield f"Dictionary entries without effect ({len(unused)}): {', '.join(unused[:20])}"
    if read.stopwords_removed:
        has_model = NgramModel.stage in stages or NeuralModel.stage in stages
        effect = ", so the language models are of the filtered text" if has_model else ""
        yield f"Removed {read.stopwords_removed:,} stop words{effect}."
    if built := stages.find(Vocab):
        vocab = built.result
        yield (
            f"The vocabulary comes from the train split: {vocab.tokens:,} of "
            f"{read.tokens:,} tokens. It has {vocab.size:,} entries, and "
            f"{vocab.unknown / vocab.tokens:.1%} of those tokens are <unk>."
        )


def preview(settings: Settings, files: list[SourceFile]) -> str:
    """Reads the start of some files across the corpus, and of one with each extension."""
    from nnlm.corpus.serial import BATCH_BYTES, SerialReader

    kinds = {file.extension: file for file in reversed(files)}
    small = [file for file in files if file.size < SMALL_BYTES]
    sample = {*_across(files, SAMPLED_FILES), *_across(small, SAMPLED_SMALL_FILES)}
    sample.update(islice(kinds.values(), SAMPLED_KINDS))
    reader, records = SerialReader(settings.by_key()), 0
    for file in filter(sample.__contains__, files):
        size = 0
        for batch in islice(reader.read(file), SAMPLED_MEMBERS):
            records, size = records + len(batch.texts), size + batch.texts.nbytes
            if size >= BATCH_BYTES:
                break
    reader.finish()
    if not (layouts := reader.tally.commonest_layouts()):
        raise NnlmError(f"There is no text in {files[0].source}.")
    described = "\n".join(map(describe_layout, layouts))
    return f"read {records:,} records from {len(sample)} of them. {described}"


def _across(files: list[SourceFile], count: int) -> list[SourceFile]:
    return files[:: -(-len(files) // count) or 1]


def describe_layout(layout: Layout) -> str:
    others = f" and {layout['files'] - 1:,} more" if layout["files"] > 1 else ""
    return (
        f"As {layout['read_as']}: {layout['source']}{others}. First text: {layout['first_text']!r}"
    )


def _some(lines: list[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:SHOWN])
    if len(lines) > SHOWN:
        yield "  The tables in tokenize/ list the rest."


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
