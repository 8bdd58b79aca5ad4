import numpy as np
import pytest
import torch

from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS
from nnlm.neural import loader, windows
from nnlm.neural.loader import Loader
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.windows import list_row_groups, targets_of, write_shard
from nnlm.store.location import Location

CONTEXT = 5


@pytest.fixture
def numbered(tmp_path, monkeypatch):
    """Shards in which each id is its own place in the text plus 10, dealt into several pools."""
    monkeypatch.setattr(windows, "CHUNKS_PER_ROW_GROUP", 1)
    monkeypatch.setattr(loader, "ROW_GROUPS_PER_POOL", 2)

    def numbered(*sizes):
        text, folder = np.arange(sum(sizes)) + 10, Location.parse(tmp_path)
        shards, start = {}, 0
        for size in sizes:
            part, name = text[start : start + size], str(start)
            shards[name] = write_shard(part, part > 0, text[:start], folder / name, context=CONTEXT)
            start += size
        return list_row_groups(folder, shards)

    return numbered


def steps(row_groups, ranks, seed=(0, 0), skip=0):
    """The sorted targets of each step, over all ranks."""
    groups = [ProcessGroup(torch.device("cpu"), rank, ranks) for rank in range(ranks)]
    loaders = [
        Loader(row_groups=row_groups, context=CONTEXT, length=8, sequences=50, group=t)
        for t in groups
    ]
    found = []
    for shares in zip(*(each.epoch(seed, skip) for each in loaders), strict=True):
        targets = torch.cat([batch.ids[:, CONTEXT:][batch.targets] for batch, _ in shares])
        assert {tokens for _, tokens in shares} == {len(targets)}
        assert len({batch.ids.shape for batch, _ in shares}) == 1
        found.append(sorted(targets.tolist()))
    return found


@pytest.mark.parametrize("sizes", [(2,), (9000, 3, 4096, 700)])
def test_each_target_comes_once_in_the_same_steps_on_any_number_of_ranks(numbered, sizes):
    row_groups = numbered(*sizes)
    alone = steps(row_groups, 1)
    assert sorted(np.concatenate(alone)) == list(range(10, 10 + sum(sizes)))
    assert steps(row_groups, 2) == steps(row_groups, 3) == alone


def test_each_epoch_has_its_own_order(numbered):
    row_groups = numbered(9000)
    assert steps(row_groups, 1, seed=(0, 0))[0] != steps(row_groups, 1, seed=(0, 1))[0]


def test_resuming_goes_on_at_the_next_step(numbered):
    row_groups = numbered(9000, 5000)
    whole = steps(row_groups, 2)
    for done in range(len(whole)):
        assert steps(row_groups, 3, skip=sum(map(len, whole[:done]))) == whole[done:]


@pytest.mark.parametrize("context", [CONTEXT, CONTEXT - 2])
def test_a_window_holds_the_text_before_its_target_across_runs_and_shards(numbered, context):
    group = ProcessGroup(torch.device("cpu"))
    each = Loader(
        row_groups=numbered(5000, 3, 90), context=context, length=8, sequences=50, group=group
    )
    for batch, _ in each.epoch((0, 0)):
        seen = batch.ids.unfold(1, context + 1, 1)[batch.targets]
        expected = seen[:, -1:] - torch.arange(context, -1, -1)
        assert torch.equal(seen, expected.where(expected >= 10, BOS))


def test_skipped_sentences_are_context_only():
    sentences = Sentences(
        ids=np.array([5, 6, 7, 8], np.int32),
        offsets=np.array([0, 1, 3, 4]),
        doc_ids=np.array([0, 0, 1]),
        opens=np.array([True, False, True]),
    )
    targets = targets_of(sentences, skipped=np.array([False, True, False]))
    assert sentences.stream()[targets].tolist() == [5, 2, 8, 2]
