"""Mixed and pruned ARPA files, and the decoders that take them."""

import gzip
import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import nnlm
from jobs.summary import summarize
from nnlm.store.results import Arpa, Mixed
from tests import clients, references
from tests.references import arpa_probability, arpa_text, random_arpa, read_arpa


def chained_sentences(seed, count, chain=0):
    """Each word depends on the two before it, so that longer n-grams are worth their bytes."""
    draw, words = random.Random(seed), [f"词{number}" for number in range(80)]
    for _ in range(count):
        sentence = []
        while not sentence or draw.random() > 0.1:
            context = str((chain, sentence[-draw.choice([1, 1, 2]) :]))
            likely = random.Random(context).choices(words, [1 / n for n in range(1, 81)], k=3)
            sentence.append(draw.choice(likely if draw.random() < 0.8 else words))
        yield sentence


def exported(run):
    return Path(str(run.stages["arpa"].folder / "model.arpa"))


def assert_normalised(entries, unknown_words=1):
    """Each context's rows, and what it backs off with to all other words."""
    lift = {"<unk>": unknown_words}
    own, shorter = dict.fromkeys([(), *entries], 0.0), dict.fromkeys(entries, 0.0)
    for ngram in entries.keys() - {("<s>",)}:
        own[ngram[:-1]] += 10 ** entries[ngram][0] * lift.get(ngram[-1], 1)
        if len(ngram) > 1:
            shorter[ngram[:-1]] += 10 ** entries[ngram[1:]][0] * lift.get(ngram[-1], 1)
    sums = [own[g] + 10 ** (entries[g][1] or 0) * (1 - shorter[g]) for g in entries]
    assert [own[()], *sums] == pytest.approx([1] * len(own), abs=2e-5)


def written(folder, name, text):
    (folder / name).write_bytes(gzip.compress(text.encode()) if ".gz" in name else text.encode())
    return str(folder / name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("decoders")


@pytest.fixture(scope="module")
def own(build, folder):
    """Builds on one output, so that the counts and the ranks are made once."""
    text = written(folder, "train.txt", references.as_text(chained_sentences(0, 3000)))
    valid = written(folder, "valid.txt", references.as_text(chained_sentences(1, 300)))
    fixed = {"text__tokenizer": "whitespace", "input__valid": valid, "ngram__order": 4}
    return lambda **more: build([text], "arpa", **{"out": folder / "out", **fixed, **more})


def test_files_alone_are_mixed_over_the_union_of_their_words(build, folder):
    models = [random_arpa(1, [*"abcdefg", "<unk>"], 4), random_arpa(2, [*"efghijk"], 2)]
    files = [written(folder, f"{n}.arpa.gz", arpa_text(model)) for n, model in enumerate(models)]
    run = build([], arpa__mix=files, arpa__weights="3,1", spark__partitions=4)
    entries = read_arpa(exported(run))
    assert entries.keys() >= models[0].keys() | models[1].keys()
    assert_normalised(entries)
    for ngram in entries.keys() - {("<s>",)}:
        first, second = (arpa_probability(model, ngram) for model in models)
        assert 10 ** entries[ngram][0] == pytest.approx(0.75 * first + 0.25 * second, rel=1e-5)
    assert f"as arpa.weights says: 0.750 {files[0]}, 0.250 {files[1]}." in summarize(run.outcome)
    (by_kenlm,) = clients.kenlm_scores(exported(run), ["a b k"])
    assert run.score("a b k")["log10_prob"] == pytest.approx(by_kenlm)


FIRST = {"<s>": (-99, -0.30103), "</s>": (-0.69897, None), "a": (-0.30103, -0.39794)}
FIRST |= {"b": (-0.5228787, None), "<s> a": (-0.1249387, None), "a b": (-0.1426675, None)}
SECOND = {"<s>": (-99, -0.1760913), "</s>": (-0.5228787, None), "a": (-0.5228787, None)}
SECOND |= {"c": (-0.39794, -0.1461280), "<s> c": (-0.2218487, None), "c a": (-0.30103, None)}
# What SRILM 1.7.3 makes of them with `ngram -lm FIRST -mix-lm SECOND -lambda 0.7 -write-lm -`.
BY_SRILM = {
    "</s>": (-0.6382722, None),
    "<s>": (-99, -0.2723849),
    "a": (-0.3565473, -0.2021454),
    "b": (-0.6777807, None),
    "c": (-0.9208187, -0.04921801),
    "<s> a": (-0.2328441, None),
    "<s> c": (-0.7447274, None),
    "a b": (-0.2975695, None),
    "c a": (-0.30103, None),
}


def test_mixing_agrees_with_srilm(build, folder):
    texts = [arpa_text({tuple(g.split()): v for g, v in m.items()}) for m in (FIRST, SECOND)]
    files = [written(folder, f"small-{n}.arpa", text) for n, text in enumerate(texts)]
    entries = read_arpa(exported(build([], arpa__mix=files, arpa__weights=[0.7, 0.3])))
    assert entries.pop(("<unk>",)) == (-99, None)
    entries["<s>",] = (-99, entries["<s>",][1])
    assert entries == {tuple(g.split()): pytest.approx(v, abs=2e-6) for g, v in BY_SRILM.items()}


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [("a b\t", "b b\t", "line 18: its context 'a b'"), ("b a\n", "a b\n", "line 15: line 14 has")],
)
def test_a_flaw_that_the_shuffle_finds_is_refused_with_its_line(build, folder, good, bad, message):
    entries = {(word,): (-0.5, None) for word in ("<s>", "</s>", "a", "b")}
    entries |= {("<s>", "a"): (-1, 0), ("a", "b"): (-1, 0), ("b", "a"): (-1, None)}
    text = arpa_text(entries | {("a", "b", "</s>"): (-1, None)}).replace(good, bad)
    with pytest.raises(nnlm.NnlmError, match=f"flawed.arpa, {message}"):
        build([], arpa__mix=written(folder, "flawed.arpa", text), spark__partitions=3)


def test_fitted_weights_are_the_best_for_the_validation_text(build, own, folder):
    settings = {"text__tokenizer": "whitespace", "input__holdout": 0, "vocab__max_size": 60}
    other = build(references.as_text(chained_sentences(2, 2000, chain=1)), "arpa", **settings)
    sentences = [*chained_sentences(3, 200), *chained_sentences(4, 100, chain=1)]
    valid = written(folder, "both.txt", references.as_text(sentences))
    fixed, file = {"input__valid": valid, "out": folder / "mixed"}, str(exported(other))
    runs = [own(arpa__mix=place, **fixed) for place in (other.settings["output"], file)]
    results = [run.stages.need(Mixed).result for run in runs]
    weight = results[0].weights[0]
    assert 0.5 < weight < 0.8
    assert f"validation tokens: {weight:.3f} this corpus" in summarize(runs[0].outcome)
    # The other model's `<unk>` was exported as one of its 20 unknown words, and is a class again.
    assert results[1].weights == pytest.approx(results[0].weights, abs=1e-4)
    for run in runs:
        assert_normalised(read_arpa(exported(run)), unknown_words=round(20**1.3))
    for weights in ([weight - 0.2, 1.2 - weight], [weight + 0.2, 0.8 - weight]):
        moved = own(arpa__mix=file, arpa__weights=weights, **fixed)
        assert moved.stages.need(Mixed).result.bits_per_char > results[1].bits_per_char


def test_a_pruned_model_fills_its_budget_and_beats_count_cut_offs(own, folder):
    test = list(map(" ".join, chained_sentences(9, 1000)))
    cut_off = own(ngram__prune=[0, 3])
    budget = exported(cut_off).stat().st_size
    run = own(arpa__max_mb=budget / 1e6)
    assert 0.98 * budget < exported(run).stat().st_size <= budget
    assert run.score(test, "arpa")["perplexity"] < 0.97 * cut_off.score(test, "arpa")["perplexity"]

    entries = read_arpa(exported(run))
    assert_normalised(entries)
    assert all(ngram[1:] in entries and ngram[:-1] in entries for ngram in entries if ngram[1:])
    test[0] += " unheard"
    scores = run.score_each(test, "arpa")["log10_prob"].to_pylist()
    assert scores == pytest.approx(clients.kenlm_scores(exported(run), test), abs=1e-3)
    valid, summary = run.score_file(folder / "valid.txt", "arpa"), summarize(run.outcome)
    kept = sum(len(ngram) == 3 for ngram in entries)
    assert f"{kept:,} of {run.stages.need(Mixed).result.rows[2]:,} 3-grams" in summary
    assert run.stages.need(Arpa).result.bits_per_char == pytest.approx(valid["bits_per_char"])
    assert "Pruning costs" in summary and "Nearly all" not in summary


def test_a_model_with_a_given_weight_is_not_tuned(own):
    smoothed = read_arpa(exported(own()))
    whole = read_arpa(exported(own(arpa__max_mb=50, arpa__weights=[1])))
    assert whole.keys() == smoothed.keys()
    sizes = Counter(ngram[:-1] for ngram in smoothed)
    for ngram, numbers in smoothed.items():
        assert whole[ngram][0] == pytest.approx(numbers[0], abs=2e-6)
        if sizes[ngram] <= 80:
            assert whole[ngram] == pytest.approx(numbers, abs=1e-4)
        else:  # It has every word, and leaves `<unk>` so little that float32 shows in its weight.
            left = [arpa_probability(model, (*ngram, "<unk>")) for model in (whole, smoothed)]
            assert left[0] == pytest.approx(left[1], abs=2e-6)


def test_other_sizes_reuse_the_tuning_and_the_ranks_and_say_what_is_left(own):
    test = list(map(" ".join, chained_sentences(9, 1000)))
    smoothed, whole = own().score(test, "arpa")["perplexity"], own(arpa__max_mb=50)
    assert "has all" in summarize(whole.outcome) and "Tuned on valid" in summarize(whole.outcome)
    assert whole.score(test, "arpa")["perplexity"] < 0.99 * smoothed
    assert_normalised(read_arpa(exported(whole)))
    tiny = own(arpa__max_mb=0.002)
    assert tiny.outcome.built == ["arpa"]
    assert "Nearly all n-grams were dropped" in summarize(tiny.outcome)
    assert_normalised(read_arpa(exported(tiny)))
    assert clients.kenlm_order(exported(tiny)) == 2
    with pytest.raises(nnlm.NnlmError, match=r"the words alone take 0\.001\d* MB"):
        own(arpa__max_mb=0.001)


def test_pruning_does_not_depend_on_the_partitions(own, folder):
    alone = own(arpa__max_mb=0.1)
    shared = own(arpa__max_mb=0.1, out=folder / "shared", spark__partitions=5)
    assert len(shared.stages.need(Mixed).result.task_words) > 4
    assert read_arpa(exported(shared)) == read_arpa(exported(alone))


def test_a_filter_refuses_the_exported_file(own, folder, filter_with):
    with pytest.raises(nnlm.NnlmError, match="An ARPA file cannot spell"):
        filter_with(own(), folder / "valid.txt", filter__model="arpa")


LEXICON = ["我们", "他们", "要", "发展", "经济", "合同", "签订", "履行", "天气", "很", "好", "今天"]
LEXICON += [*"发站年月三五零二十", "从未出现"]
DOMAIN = ["我们要发展经济。", "他们2023年5月签订合同。", "我们要履行合同，发展经济！"]


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The folder in which the commands of the manual's page have run."""
    folder, draw = tmp_path_factory.mktemp("manual"), random.Random(0)
    general = random_arpa(3, [*LEXICON[:-1], "外来词", "<unk>"], 3)
    lexicon = "!SIL sil\n<UNK> spn\n" + "".join(f"{word} a\n{word} b\n" for word in LEXICON)
    symbols = ["<eps>", "!SIL", "<UNK>", *LEXICON, "#0", "<s>", "</s>"]
    written(folder, "domain.txt", "\n".join(draw.choices(DOMAIN, k=200)))
    written(folder, "dev.txt", "他们要发展经济。\n今天天气很好。\n")
    written(folder, "general.arpa.gz", arpa_text(general))
    written(folder, "lexicon.txt", lexicon)
    written(folder, "words.txt", "".join(f"{word} {n}\n" for n, word in enumerate(symbols)))
    page = (Path(__file__).parents[2] / "docs/decoders.md").read_text("utf-8")
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    folders = clients.PYTHON.parent, Path(sys.executable).parent  # For `python`, and for `nnlm`.
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", commands], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    (folder / "log.txt").write_bytes(done.stdout + done.stderr)
    return folder


def test_the_file_holds_the_lexicons_words_and_kaldi_compiles_it(manual):
    entries = read_arpa(manual / "lm/latest/arpa/model.arpa")
    assert {word for ngram in entries for word in ngram} == {*LEXICON, "<UNK>", "<s>", "</s>"}
    assert ("二", "三", "年") in entries and entries["从未出现",][0] > -6
    assert_normalised(entries)
    log = (manual / "log.txt").read_text("utf-8")
    assert "0.0% of those tokens are <unk>" in log and "Words outside the lexicon" in log
    assert "skipped" not in log
    arcs = [line.split() for line in (manual / "G.fst.txt").read_text("utf-8").splitlines()]
    predicted = [ngram for ngram in entries if ngram[-1] not in ("<s>", "</s>")]
    assert sum(len(arc) > 2 and arc[3] != "0" for arc in arcs) == len(predicted)


def test_the_model_mends_what_the_acoustic_scores_get_wrong(manual):
    labels = ["", " ", *sorted(set("".join(LEXICON)))]
    heard = [{char: 0.95} for char in "我们 要 发展 经济"]
    heard[6] = {"站": 0.6, "展": 0.35}
    frames = [[frame.get(label, 0.05 / len(labels)) for label in labels] for frame in heard]
    assert clients.ctc_decode(labels, frames) == "我们 要 发站 经济"
    model = manual / "lm/latest/arpa/model.arpa"
    assert clients.ctc_decode(labels, frames, model) == "我们 要 发展 经济"
