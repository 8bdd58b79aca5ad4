"""Whatever setting is changed on a built output, the result is that of a fresh build.

Only a reused stage can differ from a fresh one. So each stage is built afresh with all the settings
changed under which it would be reused, and must come out the same.
"""

from typing import Literal, get_args, get_origin

import pytest

from jobs.graph import STAGES
from jobs.planning import plan
from jobs.reuse import Reuse
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.settings.models import NOT_IN_RECIPE
from nnlm.store.store import Store
from tests.nnlm.corpus.samples import as_text, lines_of

# These say where a run works and whether it is published. Other tests hold tables to that.
NOT_ABOUT_THE_RESULT = ("output", "keep_runs", "spark.", "gate.", "filter.")
BASE = {"model.embedding_dim": 8, "model.hidden_dim": 8, "train.epochs": 1, "input.holdout": 0.1}
BASE |= {"svd.dim": 4, "model.preset": "bengio"}
NEEDS = {key: {"model.preset": "default"} for key in ("model.size", "model.layers")}
# Switches and choices need no entry. A file's name is one of `FILES`.
CHANGED = {
    "input.paths": "other.txt",
    "input.valid": "other.txt",
    "input.test": "third.txt",
    "input.holdout": 0.2,
    "input.format": "text",
    "input.text_field": "body",
    "input.columns": "all",
    "input.unwrap": True,
    "input.encoding": "gb18030",
    "input.dedup": "sentences",
    "input.error_budget": 0.5,
    "text.stopwords": "words.txt",
    "text.user_dict": "words.txt",
    "text.lexicon": "words.txt",
    "vocab.min_count": 9,
    "vocab.max_size": 20,
    "vocab.file": "words.txt",
    "ngram.order": 4,
    "ngram.k": 0.5,
    "ngram.prune": [0, 1],
    "arpa.mix": "model.arpa",
    "arpa.weights": [2.0],
    "arpa.max_mb": 0.02,
    "cooccur.window": 2,
    "svd.dim": 3,
    "svd.power": 1.0,
    "svd.subsample": 0.0,
    "svd.seed": 1,
    "model.context": 4,
    "model.embedding_dim": 4,
    "model.hidden_dim": 4,
    "model.layers": 3,
    "model.size": "medium",
    "train.epochs": 2,
    "train.batch_size": 7,
    "train.learning_rate": 0.5,
    "train.dropout": 0.4,
    "train.candidates": 5,
    "train.max_minutes": 1e-6,
    "train.seed": 1,
    "evaluate.similarity": "pairs.txt",
    "evaluate.analogy": "analogies.txt",
    "evaluate.pairs": "texts.txt",
}
LINES = lines_of(400)
FILES = {
    "text.txt": as_text(LINES[:300]),
    "other.txt": as_text(LINES[300:350]),
    "third.txt": as_text(LINES[350:]),
    "words.txt": f"{LINES[0][:2]}\n的\n",
    "model.arpa": "\\data\\\nngram 1=2\n\\1-grams:\n-0.3 </s>\n-0.3 甲\n\\end\\\n",
    "pairs.txt": "甲 乙 1\n甲 丙 2\n",
    "analogies.txt": "甲 乙 丙 丁\n",
    "texts.txt": "甲乙\t乙甲\n",
}


def changed_value(key, field, before, folder):
    if key in CHANGED:
        value = CHANGED[key]
        return str(folder / value) if str(value) in FILES else value
    choices = {bool: (True, False)}.get(field.annotation, ())
    if get_origin(field.annotation) is Literal:
        choices = get_args(field.annotation)
    assert choices, f"Give {key} a value in CHANGED that would show in the result."
    return next(choice for choice in choices if choice != before)


def reused_stages(values):
    settings = Settings.from_keys(values)
    sources = {name: stage.sources(settings) for name, stage in STAGES.items() if stage.sources}
    store = Store(settings.output_location())
    return list(Reuse(store, settings, plan(settings), sources).foresee())


def in_valid_groups(base, changes):
    """Most settings can change together, but some rule each other out."""
    while changes:
        group = {}
        for key in list(changes):
            try:
                Settings.from_keys(base | group | {key: changes[key]})
                group[key] = changes.pop(key)
            except NnlmError:
                assert group, f"{key} cannot take its value in CHANGED."
        yield group


def content(record):
    if record.stage == "tokenize":  # Its files name the cache's.
        return record.digest
    timed = ("loss.parquet", "index.html")
    return {name: (record.folder / name).read_bytes() for name in record.files if name not in timed}


def test_every_setting_reaches_the_stages_that_read_it(build, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")

    def fresh(values, stages):
        values = {key: value for key, value in values.items() if not key.startswith("output")}
        return build([], ",".join(stages), **values)

    base = BASE | {"input.paths": str(tmp_path / "text.txt")}
    first = fresh(base, STAGES)
    base |= {"output": first.settings["output"], "outputs": list(STAGES)}
    changes = {
        key: changed_value(key, field, first.settings[key], tmp_path)
        for key, field in Settings.fields_by_key().items()
        if not key.startswith(NOT_ABOUT_THE_RESULT) and key not in NOT_IN_RECIPE
    }
    assert reused_stages(base) == list(STAGES)
    reused = {
        key: reused_stages(base | NEEDS.get(key, {}) | {key: value})
        for key, value in changes.items()
    }
    assert not [key for key, stages in reused.items() if stages == list(STAGES)], "reach no stage"

    settings, stages_by_keys = Settings.from_keys(base), {}
    for stage in STAGES:
        keys = tuple(key for key in changes if stage in reused[key])
        stages_by_keys.setdefault(keys, []).append(stage)
    for keys, stages in stages_by_keys.items():
        read = [name for each in stages for name in STAGES[each].inputs(settings, list(STAGES))]
        for group in in_valid_groups(base, {key: changes[key] for key in keys}):
            again = fresh(base | group, [*read, *stages])  # Some inputs are optional.
            for stage in stages:
                if content(again.stages[stage]) != content(first.stages[stage]):
                    pytest.fail(f"{stage} depends on one of {list(group)}, and does not say so.")
