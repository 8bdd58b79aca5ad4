"""A filter's steps in their order: read, score, find copies, rank and write."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa

from jobs.filtering.copies import mark_copies
from jobs.filtering.groups import Group
from jobs.filtering.reading import read_input
from jobs.filtering.scoring import KINDS, Scoring
from jobs.filtering.sources import FilterSources
from jobs.filtering.writing import Writing
from jobs.spark.session import is_submitted
from jobs.stage import Work
from nnlm.corpus.row_tables import common_schema
from nnlm.filtering.ranking import Histogram, Scale, cut_off, moments, total_counts
from nnlm.store.results import Filtered, RowExample

SHOWN_SHARES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
SKIPPED_KEPT = 100


def build(work: Work, sources: FilterSources) -> Filtered:
    dedup, keep = work.settings.input.dedup, work.settings.filter.keep
    kinds = tuple(KINDS)[: 1 + bool(dedup) + (dedup == "near")]
    scoring = Scoring(sources.model, sources.reading, work.cache, kinds, work.version)
    if not (work.settings.spark.master or is_submitted()):
        # While Spark starts, so that its workers find the model's index and the kernels made.
        scoring.measure(pa.array(["nnlm"], pa.large_string()))
    chunks, tally, damaged = read_input(work, sources)
    scores = work.cluster.map(scoring.score, chunks, step="scoring")
    groups, rows = Group.all(work, chunks, scores), sum(chunk.rows for chunk in chunks)
    if dedup:
        groups = mark_copies(work, groups, rows)

    survey = partial(work.cluster.map, items=groups, step="ranking", total_bytes=32 * rows)
    scale = Scale.of(np.sum(survey(_moments), axis=0))
    histograms = survey(partial(_histogram, scale))
    last_level, ties = cut_off(histograms, max(round((keep or 1) * rows), 1))
    ranked = np.cumsum(total_counts(histograms))
    shown = np.searchsorted(ranked, np.maximum(np.multiply(SHOWN_SHARES, ranked[-1]), 1)).tolist()
    columns = common_schema(chunk.schema for chunk in chunks)
    writing = Writing(work.folder, sources.reading, columns, scale, last_level, shown)
    written = work.cluster.map(writing.write, list(zip(groups, ties, strict=True)), step="writing")

    used = {each.key for each in scores}
    for file in work.cache.children():
        if file.name.partition(".")[0] not in used:
            file.remove()
    examples: dict[str | int, RowExample] = {}
    for each in reversed(written):
        examples |= each.examples
    dropped = sum((each.dropped for each in written), Counter[str]())
    skipped = sources.skipped | tally.skipped
    read = [file for file in sources.files if file.source not in skipped]
    return Filtered(
        files=len(read),
        bytes=sum(file.size for file in read),
        layouts=tally.commonest_layouts(),
        skipped=[{"source": n, "reason": skipped[n]} for n in sorted(skipped)[:SKIPPED_KEPT]],
        rejected_examples=damaged,
        model=sources.model.name,
        rows=rows,
        dropped=dict(dropped.most_common()),
        dropped_examples={reason: examples[reason] for reason in dropped},
        levels=[
            (s, examples[n]) for s, n in zip(SHOWN_SHARES, shown, strict=True) if n in examples
        ],
    )


def _moments(group: Group) -> np.ndarray:
    return moments(group.read("verdicts")[group.candidates()])


def _histogram(scale: Scale, group: Group) -> Histogram:
    return Histogram.of(scale.levels(group.read("verdicts")[group.candidates()]))
