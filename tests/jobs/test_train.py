"""The `windows` and `train` stages inside the pipeline."""

from types import SimpleNamespace

import numpy as np
import pytest

from jobs.stages import windows
from nnlm.errors import NnlmError
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, EOS
from nnlm.neural.windows import list_row_groups, read_row_group
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded
from tests.nnlm.neural.toy import toy_stream

TEXT = " ".join("\n" if word <= EOS else f"w{word}" for word in toy_stream(6000))
SMALL = {"text__tokenizer": "whitespace", "model__embedding_dim": 16, "model__hidden_dim": 16}


def test_context_reaches_back_through_short_shards(cluster, tmp_path):
    folder, shards = Location.parse(tmp_path), []
    for index, ids in enumerate([[10, 11, 12, 13, 14], [15], [16], [17, 18]]):
        opens = np.array([index == 0])
        text = Sentences(np.int32(ids), np.array([0, len(ids)]), np.array([0]), opens)
        text.write(folder / f"{index}.arrow")
        shards.append({"file": f"{index}.arrow", "tokens": len(ids), "sentences": 1})
    encoded = Built(folder, Encoded(shards={"train": shards, "valid": []}), "", 0)
    work = SimpleNamespace(
        settings=Settings.from_keys({"model.context": 7}),
        folder=folder / "windows",
        cluster=cluster,
    )
    written = windows.build(work, encoded, None).shards
    ids, targets = read_row_group(list_row_groups(work.folder, written["train"])[-1])
    assert ids[0, :11].tolist() == [13, 14, EOS, 15, EOS, 16, EOS, 17, 18, EOS, BOS]
    assert ids[targets].tolist() == [17, 18, EOS]
    assert (sum(map(sum, written["train"].values())), written["valid"]) == (13, {})


def test_a_nightly_run_starts_from_its_own_last_model(build, tmp_path):
    nightly = {"out": tmp_path / "out", "train__warm_start": str(tmp_path / "out"), **SMALL}
    first = build(TEXT, "train", **nightly)
    assert first.vectors("nnlm").shape == (len(first.table("vocab").to_table()), 16)
    before = first.table("vocab").to_table()["token"].to_pylist()

    second = build(TEXT + "\nnew words" * 30, "train", train__learning_rate=1e-9, **nightly)
    assert second.table("vocab").to_table()["token"].to_pylist() != before
    assert (
        second.predict("w10", model="nnlm", k=1)[0][0]
        == first.predict("w10", model="nnlm", k=1)[0][0]
    )


def test_a_warm_start_from_nowhere_is_refused(build, tmp_path):
    with pytest.raises(NnlmError, match="nowhere"):
        build(TEXT, "train", train__warm_start=str(tmp_path / "nowhere"), **SMALL)
