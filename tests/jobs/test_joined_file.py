import random
from types import SimpleNamespace

import pytest

from jobs import joined_file
from jobs.joined_file import Share, write_joined
from nnlm.store.location import Location


@pytest.mark.parametrize("seed", range(20))
def test_no_task_writes_to_a_page_that_it_shares(seed, tmp_path, monkeypatch):
    """On NFS, two hosts that did so could undo each other's bytes."""
    draw, page, file = random.Random(seed), 16, tmp_path / "joined"
    monkeypatch.setattr(joined_file, "PAGE_BYTES", page)
    items = [
        [bytes(draw.choices(range(1, 256), k=draw.randrange(30))) for _ in range(draw.randrange(5))]
        for _ in range(12)
    ]
    sections = [
        Share(item, sum(map(len, item))) if draw.random() < 0.8 else b"".join(item)
        for item in items
    ]

    def one_by_one(function, tasks, **options):
        for task in tasks:
            result, data = function(task), file.read_bytes()
            pages = [data[start : start + page] for start in range(0, len(data), page)]
            assert all(all(each) or not any(each) for each in pages)
            yield result

    work = SimpleNamespace(folder=Location.parse(tmp_path), cluster=SimpleNamespace(map=one_by_one))
    write_joined(work, file.name, sections, iter)
    assert file.read_bytes() == b"".join(b"".join(item) for item in items)
