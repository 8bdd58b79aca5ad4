"""Cuts the encoded text into the shards that training reads."""

from dataclasses import dataclass

import numpy as np

from jobs.stage import Work
from nnlm.ids.sentences import Sentences
from nnlm.neural.plan import context_of
from nnlm.neural.windows import targets_of, write_shard
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Repeats, Windows
from nnlm.store.tables import part_name, read_arrow

SPLITS = ("train", "valid")


@dataclass(frozen=True)
class _Task:
    split: str
    name: str
    folder: Location
    context: int
    text: Location
    earlier: list[Location]
    """The shards before it that its first windows may reach into."""
    repeated: Location | None


def build(work: Work, text: Built[Encoded], repeats: Built[Repeats]) -> Windows:
    tasks = [task for split in SPLITS for task in _tasks(work, text, repeats, split)]
    shards: dict[str, dict[str, list[int]]] = {split: {} for split in SPLITS}
    cut = work.cluster.map(_cut, tasks, step="cutting", total_bytes=text.size)
    for task, blocks in zip(tasks, cut, strict=True):
        shards[task.split][task.name] = blocks
    return Windows(shards=shards)


def _tasks(work: Work, encoded: Built[Encoded], repeats: Built[Repeats], split: str) -> list[_Task]:
    context = context_of(work.settings.model)
    shards = [shard for shard in encoded.result.shards[split] if shard["sentences"]]
    starts = np.cumsum([0, *(shard["tokens"] for shard in shards)])
    files = [encoded.folder / shard["file"] for shard in shards]
    return [
        _Task(
            split=split,
            name=f"{split}/{part_name(index)}",
            folder=work.folder,
            context=context,
            text=files[index],
            earlier=files[np.searchsorted(starts[1:], starts[index] - context, "right") : index],
            repeated=None if split == "train" else repeats.folder / shard["file"],
        )
        for index, shard in enumerate(shards)
    ]


def _cut(task: _Task) -> list[int]:
    sentences = Sentences.read(task.text)
    repeated = read_arrow(task.repeated)["repeated"].to_numpy() if task.repeated else None
    earlier = [] if sentences.opens[0] else task.earlier
    before = np.concatenate([np.empty(0, np.int32), *(Sentences.read(f).stream() for f in earlier)])
    targets = targets_of(sentences, repeated)
    file = task.folder / task.name
    return write_shard(sentences.stream(), targets, before, file, context=task.context)
