import math
from itertools import product

import pytest

import nnlm
from nnlm.store.results import Evaluation, NgramModel
from tests import references
from tests.clients import kenlm_scores

SENTENCES = references.zipf_sentences(2, sentences=600, words=300)
UNSEEN = [*references.zipf_sentences(3, sentences=30, words=330), *SENTENCES[:10]]
MODELS = {
    "unigrams": {"order": 1},
    "bigrams": {"order": 2, "partitions": 9},
    "order 6": {"order": 6, "partitions": 12},
    "pruned": {"order": 4, "prune": [0, 1, 2], "partitions": 9},
    "rare words replaced": {"order": 3, "min_count": 8},
    "witten-bell": {"order": 4, "smoothing": "witten-bell", "partitions": 5},
    "pruned witten-bell": {"order": 3, "smoothing": "witten-bell", "prune": [0, 1]},
    "add-one": {"order": 3, "smoothing": "add-k", "partitions": 5},
    "add-k unigrams": {"order": 1, "smoothing": "add-k", "k": 0.25},
    "maximum likelihood": {"order": 3, "smoothing": "mle", "partitions": 5},
}
SECTIONS = {"partitions": "spark", "min_count": "vocab"}


def build_model(build, sentences, only="arpa", **options):
    settings = {f"{SECTIONS.get(key, 'ngram')}__{key}": value for key, value in options.items()}
    settings = {
        "vocab__min_count": 1,
        "text__tokenizer": "whitespace",
        "input__holdout": 0,
    } | settings
    return build(references.as_text(sentences), only, **settings)


@pytest.fixture(scope="module")
def models(build):
    def only(options):
        return "ngram_lm" if options.get("smoothing") == "mle" else "arpa"

    return {
        name: build_model(build, SENTENCES, only(opts), **opts) for name, opts in MODELS.items()
    }


def textbook(run, sentences):
    tokens, settings = run.vocabulary.tokens.to_pylist(), run.settings
    shape = references.as_ids(sentences, tokens), len(tokens), settings["ngram.order"]
    if settings["ngram.smoothing"] == "kneser-ney":
        return references.KneserNey(*shape, settings["ngram.prune"])
    if settings["ngram.smoothing"] == "witten-bell":
        return references.WittenBell(*shape, settings["ngram.prune"])
    return references.AddK(*shape, settings["ngram.k"] * (settings["ngram.smoothing"] == "add-k"))


def check_predictions(run, sentences, histories):
    reference, tokens = textbook(run, sentences), run.vocabulary.tokens.to_pylist()
    for history in histories:
        ours = dict(run.predict(" ".join(history), k=None))
        (ids,) = references.as_ids([history], tokens)
        expected = {t: reference.probability([1, *ids], w) for w, t in enumerate(tokens) if w != 1}
        assert sum(ours.values()) == pytest.approx(1, abs=1e-5)
        assert ours == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_predictions_sum_to_one_and_equal_the_textbooks(models, name):
    histories = [sentence[: number % 7] for number, sentence in enumerate(UNSEEN[-16:])]
    check_predictions(models[name], SENTENCES, histories)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "maximum likelihood"])
def test_scores_follow_the_chain_rule(models, name):
    run = models[name]
    reference = textbook(run, SENTENCES)
    tokens = run.vocabulary.tokens.to_pylist()
    marked = [[1, *ids, 2] for ids in references.as_ids(UNSEEN, tokens)]
    scored = [
        (s[at], reference.probability(s[:at], s[at])) for s in marked for at in range(1, len(s))
    ]
    known = [math.log(probability) for word, probability in scored if word]
    score = run.score([" ".join(sentence) for sentence in UNSEEN], "ngram")
    assert (score["tokens"], score["oov"]) == (len(scored), len(scored) - len(known))
    assert score["oov"] > 0
    literal = run.score([[w if w in tokens else "<unk>" for w in words] for words in UNSEEN])
    everything = sum(math.log(probability) for _, probability in scored)
    assert literal["perplexity"] == pytest.approx(math.exp(-everything / len(scored)), rel=1e-5)
    assert score["log10_prob"] < literal["log10_prob"] - score["oov"]
    assert score["perplexity_in_vocab"] == pytest.approx(
        math.exp(-sum(known) / len(known)), rel=1e-5
    )


@pytest.mark.parametrize("name", ["bigrams", "order 6", "pruned", "rare words replaced", "add-one"])
@pytest.mark.parametrize(("bos", "eos"), [*product([True, False], repeat=2)])
def test_kenlm_scores_the_arpa_file_as_we_do(models, name, bos, eos):
    run = models[name]
    tokens = run.vocabulary.tokens.to_pylist()
    lines = [" ".join(word if word in tokens else "<unk>" for word in words) for words in UNSEEN]
    left_out = len({word for words in SENTENCES for word in words} - set(tokens))
    one_of_them = math.log10(round(max(left_out, 1) ** 1.3))
    theirs = zip(lines, kenlm_scores(arpa_file(run), lines, bos, eos), strict=True)
    expected = [score + line.count("<unk>") * one_of_them for line, score in theirs]
    ours = run.score_each(lines, bos=bos, eos=eos)["log10_prob"].to_pylist()
    assert ours == pytest.approx(expected, abs=1e-4)
    alone = [run.score(line, bos=bos, eos=eos)["log10_prob"] for line in lines]
    assert alone == pytest.approx(ours)


@pytest.mark.parametrize("name", ["order 6", "pruned", "pruned witten-bell", "add-one"])
def test_a_back_off_weight_is_written_for_the_contexts_and_no_others(models, name):
    entries = references.read_arpa(arpa_file(models[name]))
    weighted = {ngram for ngram, (_, backoff) in entries.items() if backoff is not None}
    assert weighted == {ngram[:-1] for ngram in entries if len(ngram) > 1}


def arpa_file(run):
    return run.stages["arpa"].folder / "model.arpa"


def test_an_arpa_files_unknown_word_is_rare_unless_a_lexicon_makes_it_a_class(
    build, models, tmp_path
):
    run = models["rare words replaced"]
    words = run.vocabulary.tokens.to_pylist()[3:]
    unheard, *known = kenlm_scores(arpa_file(run), ["unheard", *words])
    assert unheard < min(known)

    (tmp_path / "lexicon.txt").write_text("\n".join(words), "utf-8")
    settings = {"text__tokenizer": "whitespace", "vocab__file": str(tmp_path / "lexicon.txt")}
    file = arpa_file(build(references.as_text(SENTENCES), "arpa", **settings))
    firsts = kenlm_scores(file, [*words, "<unk>", "</s>"], eos=False)
    assert sum(10**log10_prob for log10_prob in firsts) == pytest.approx(1, abs=1e-4)


def test_pruning_keeps_just_the_ngrams_above_each_threshold(models):
    run = models["pruned"]
    counts = references.ngram_counts(
        references.as_ids(SENTENCES, run.vocabulary.tokens.to_pylist()), 4
    )
    kept = [
        sum(len(g) == n and c > t for g, c in counts.items()) for n, t in [(2, 1), (3, 2), (4, 2)]
    ]
    assert run.stages.need(NgramModel).result.rows[1:] == kept
    assert run.table("ngram_lm").count_rows() == len(run.vocabulary) + sum(kept)


def test_the_model_does_not_depend_on_the_partitions(build, models):
    def lines(run):
        return sorted(arpa_file(run).read_bytes().splitlines())

    assert lines(build_model(build, SENTENCES, order=6)) == lines(models["order 6"])


def test_undefined_discounts_fall_back_and_are_recorded(build, models):
    three = [["我", "爱", "你"], ["我", "爱", "北京"], ["你", "好"]]
    run = build_model(build, three, order=3)
    assert run.stages.need(NgramModel).result.fallback_orders == [1, 2, 3]
    check_predictions(run, three, [[], ["我", "爱"], ["好", "他"]])
    assert models["rare words replaced"].stages.need(NgramModel).result.fallback_orders == [1]
    assert models["bigrams"].stages.need(NgramModel).result.fallback_orders == []


def test_maximum_likelihood_gives_unseen_text_no_chance(models):
    assert models["maximum likelihood"].score([" ".join(UNSEEN[0] * 2)])["perplexity"] == math.inf


def test_arpa_refuses_what_it_cannot_express(build):
    with pytest.raises(nnlm.NnlmError, match="ARPA cannot express"):
        build_model(build, SENTENCES, smoothing="mle")


def test_held_out_text_is_scored_as_a_query_would_score_it(build, tmp_path):
    (tmp_path / "test.txt").write_text(references.as_text(UNSEEN), "utf-8")
    run = build(
        references.as_text(SENTENCES),
        "ngram_lm,evaluate",
        input__test=str(tmp_path / "test.txt"),
        input__document="file",
        text__tokenizer="whitespace",
        ngram__order=4,
    )
    measured = run.stages.need(Evaluation).result.perplexity["test"]["ngram"]
    asked = run.score_file(tmp_path / "test.txt")
    assert measured == pytest.approx({name: asked[name] for name in measured})
    assert measured["tokens"] == sum(map(len, UNSEEN)) + len(UNSEEN)


def test_held_out_sentences_that_training_has_seen_are_not_scored(build):
    own = references.zipf_sentences(5, sentences=400, longest=30)
    text = "".join(f"{''.join(sentence)}甲{n}。本文仅供参考。\n" for n, sentence in enumerate(own))
    run = build(text, "ngram_lm,evaluate", input__holdout=0.2, text__tokenizer="char")
    splits = run.table("documents").to_table()["split"].to_pylist()
    valid = [
        line for line, split in zip(text.splitlines(), splits, strict=True) if split == "valid"
    ]
    tokens, repeated = sum(map(len, valid)), len("本文仅供参考。") * len(valid)
    measured = run.stages.need(Evaluation).result
    assert measured.repeated_share["valid"] == pytest.approx(repeated / tokens)
    assert measured.perplexity["valid"]["ngram"]["tokens"] == tokens - repeated + len(valid)
