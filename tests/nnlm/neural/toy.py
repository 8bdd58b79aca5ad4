"""A toy language, and training jobs on it that need no Spark."""

import numpy as np
import pyarrow as pa
import safetensors.torch

from nnlm.ids.special import BOS, EOS, FIRST_WORD, SPECIAL_TOKENS
from nnlm.neural.job import Job
from nnlm.neural.plan import context_of
from nnlm.neural.windows import write_shard
from nnlm.settings.models import ModelSettings, TrainSettings
from nnlm.store.location import Location
from nnlm.store.tables import write_parquet

WORDS = 60
SMALL = {"context": 12, "embedding_dim": 16, "hidden_dim": 16}


def toy_stream(tokens, seed=0):
    """Each word is followed by one of two others, or by `</s>`; passages vary in length."""
    rng = np.random.default_rng(seed)
    stream, word = [BOS], 0
    for _ in range(tokens):
        if stream[-1] == EOS and rng.random() < 0.3:
            stream.append(BOS)
        word = (word * 7 + rng.integers(1, 3)) % WORDS
        stream.append(EOS if rng.random() < 0.08 else word + FIRST_WORD)
    return np.array(stream, np.int32)


def toy_job(path, text, valid=None, *, model=SMALL, words=None, **train):
    root, settings = Location.parse(path), ModelSettings(**model)
    tokens = [*SPECIAL_TOKENS, *(words or (f"w{n}" for n in range(WORDS)))]
    counts = np.bincount(text, minlength=len(tokens))
    write_parquet(pa.table({"token": tokens, "count": counts}), root / "vocab.parquet")
    shards = {"train": {}, "valid": {}}
    for split, stream in (("train", text), ("valid", valid)):
        if stream is not None:
            shards[split][split] = write_shard(
                stream, stream != BOS, stream[:0], root / split, context=context_of(settings)
            )
    return Job(
        model=settings,
        train=TrainSettings(**{"device": "cpu", "precision": "float32", **train}),
        vocab=root / "vocab.parquet",
        windows=root,
        shards=shards,
        folder=root / "model",
        scratch=root / "scratch",
    )


def weights_of(job):
    return safetensors.torch.load((job.folder / "model.safetensors").read_bytes())
