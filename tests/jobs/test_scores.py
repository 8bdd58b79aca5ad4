"""Scores of text as it is written, from real runs."""

import json
import math
import os
import pickle
import random
import subprocess
import sys
from collections import Counter
from itertools import product

import pyarrow as pa
import pytest
from typer.testing import CliRunner

from flows.cli import app
from flows.demo import write_demo_corpus
from jobs.summary import summarize
from nnlm.errors import NnlmError
from nnlm.store.results import Evaluation

MODELS = ["ngram", "nnlm", "mix"]
SMALL = {"model__embedding_dim": 16, "model__hidden_dim": 16, "train__epochs": 2}
PAIRS = [
    ("我们要发展经济。", "我们要发站经济。"),
    ("#全国人民代表大会", "#全国人民代表大汇"),
    ("他在北京工作", "他在背经工作"),
    ("相同的话", "相同的话"),
]
TEXTS = ["中国经济继续发展。人民生活改善。", "欧阳铁蛋买了 iPhone", "cafe\u0301 很好", "改革"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    write_demo_corpus(folder / "news.txt")
    lines = (folder / "news.txt").read_text("utf-8").splitlines(keepends=True)
    for name, some in {
        "train": lines[:500],
        "valid": lines[500:540],
        "test": lines[540:580],
    }.items():
        (folder / f"{name}.txt").write_text("".join(some), "utf-8")
    rows = [*map("\t".join, PAIRS), "没有制表符", "\u200b\t空"]
    (folder / "pairs.tsv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
    return folder


@pytest.fixture(scope="module")
def run(build, folder):
    given = {f"input__{name}": str(folder / f"{name}.txt") for name in ("valid", "test")}
    given |= {"input__document": "file", "evaluate__pairs": str(folder / "pairs.tsv")}
    return build(folder / "train.txt", "ngram_lm,train", **given, **SMALL)


@pytest.fixture(scope="module")
def ask(run):
    def ask(command, *arguments, typed=None):
        words = [command, run.published.folder, *arguments]
        result = CliRunner().invoke(app, list(map(str, words)), input=typed, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return ask


def log10_probs(run, texts, model=None, **options):
    return run.score_each(texts, model, **options)["log10_prob"].to_pylist()


@pytest.mark.parametrize("tokenizer", ["jieba", "whitespace"])
def test_the_probabilities_of_all_texts_sum_to_at_most_one(build, tokenizer):
    draw = random.Random(0)
    lines = ["".join(draw.choices("甲乙 ", k=draw.randint(1, 5))) for _ in range(1500)]
    run = build(
        "\n".join(lines), "ngram_lm,train", text__tokenizer=tokenizer, vocab__max_size=4, **SMALL
    )
    texts = ["".join(text) for n in range(1, 8) for text in product("甲乙 ", repeat=n)]
    distinct = {
        tuple(tokens): text
        for tokens, text in zip(run.tokenizer.cut(texts).to_pylist(), texts, strict=True)
        if tokens
    }
    for model in MODELS:
        assert 0.6 < sum(10**score for score in log10_probs(run, distinct.values(), model)) <= 1


@pytest.mark.parametrize("model", MODELS)
def test_junk_costs_more_than_real_text(run, folder, model):
    draw, lines = random.Random(0), (folder / "test.txt").read_text("utf-8").split()
    real = [line[:40] for line in lines if len(line) > 40]
    junk = [
        *(line.encode().decode("gbk", "replace") for line in real),
        *("".join(chr(draw.randint(0x4E00, 0x9FA5)) for _ in line) for line in real),
    ]
    bits = [run.score_each(texts, model)["bits_per_char"].to_pylist() for texts in (real, junk)]
    assert max(bits[0]) < min(bits[1])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("bos", "eos"), [*product([True, False], repeat=2)])
def test_a_text_scores_the_same_however_it_is_asked(run, model, bos, eos):
    together = run.score_each(TEXTS, model, bos, eos).to_pylist()
    for text, row in zip(TEXTS, together, strict=True):
        assert run.score_each([text], model, bos, eos).to_pylist() == [pytest.approx(row, rel=1e-5)]
        score = run.score(text, model, bos=bos, eos=eos)
        assert {name: score[name] for name in row} == pytest.approx(row, rel=1e-5)
        tokens, values = zip(*run.score_tokens(text, model, bos, eos), strict=True)
        assert [token for token in tokens if token != "</s>"] == run.tokenize(text)
        assert (len(tokens), tokens[-1] == "</s>") == (row["tokens"], eos)
        assert sum(values) == pytest.approx(row["log10_prob"], rel=1e-5)
        assert row["perplexity"] == pytest.approx(10 ** (-sum(values) / len(values)), rel=1e-4)
        chars = len("".join(run.tokenize(text)))
        assert row["bits_per_char"] == pytest.approx(-sum(values) * math.log2(10) / chars, rel=1e-5)


def test_lines_of_one_document_see_each_other_and_separate_texts_do_not(run):
    lines = run.score([TEXTS[0]] * 3, "nnlm", per_line=True)["lines"]
    alone = log10_probs(run, [TEXTS[0]] * 3, "nnlm")
    assert alone == pytest.approx([lines[0]["log10_prob"]] * 3)
    assert lines[2]["log10_prob"] > alone[0] + 1


def test_token_lists_and_empty_texts(run):
    tokens = run.tokenize("人民生活改善")
    texts = ["", tokens, None, "人民生活改善", [], " \n", tuple("人民生活改善")]
    scores = log10_probs(run, texts)
    assert [score is None for score in scores] == [True, False, True, False, True, True, False]
    assert scores[1] == pytest.approx(scores[3]) and scores[6] < scores[3]
    assert run.score([tokens])["log10_prob"] == pytest.approx(scores[3])
    assert log10_probs(run, pa.array([[], tokens])[1:]) == pytest.approx(scores[3:4])
    assert run.score_tokens(["New York"], eos=False)[0][0] == "New▁York"
    assert set(run.score_each([""], "ngram").to_pylist()[0].values()) == {None}
    assert run.score_each([]).schema == run.score_each(["好"], "ngram").schema


def test_the_width_of_a_mark_does_not_matter_in_chinese(run):
    wide, narrow = log10_probs(run, ["今天，他说：好（对）！", "今天,他说:好(对)!"])
    assert narrow == pytest.approx(wide)
    assert len(set(log10_probs(run, ["yes, no", "yes， no"]))) == 2


def test_rare_words_are_those_that_the_vocabulary_left_out(run, folder):
    counts = Counter(run.tokenize((folder / "train.txt").read_text("utf-8")))
    known = set(run.vocabulary.tokens.to_pylist())
    rare = dict(zip(*run.table("rare_words").to_table().to_pydict().values(), strict=True))
    assert rare == {word: count for word, count in counts.items() if word not in known}


def test_the_mix_is_the_weighted_mean_at_the_best_weight(run, folder):
    def probabilities(model):
        lines = run.score_file(folder / "valid.txt", model, per_token=True)["lines"]
        return [10**value for line in lines for _, value in line["by_token"]]

    ngram, neural, mixed = map(probabilities, MODELS)

    def means(weight):
        return [weight * b + (1 - weight) * a for a, b in zip(ngram, neural, strict=True)]

    weight = run.stages.need(Evaluation).result.mix_weight
    assert mixed == pytest.approx(means(weight), rel=1e-4, abs=0)
    best = max(range(1, 100), key=lambda percent: sum(map(math.log, means(percent / 100))))
    assert weight == pytest.approx(best / 100, abs=0.01) and abs(weight - 0.5) > 0.02


@pytest.mark.parametrize("model", MODELS)
def test_the_run_reports_what_a_query_gives(run, folder, model):
    measured = run.stages.need(Evaluation).result.perplexity["test"][model]
    asked = run.score_file(folder / "test.txt", model)
    assert measured == pytest.approx({name: asked[name] for name in measured}, rel=1e-5)
    assert f"{model} {asked['bits_per_char']:.3f}" in summarize(run.outcome)


def test_pairs_are_won_by_a_higher_score(run, ask, folder):
    scores = log10_probs(run, [text for pair in PAIRS for text in pair])
    assert [a > b + 0.01 for a, b in zip(scores[::2], scores[1::2], strict=True)] == [1, 1, 1, 0]
    (found,) = json.loads(ask("evaluate", "--pairs", folder / "pairs.tsv", "--json"))
    expected = {"model": "mix", "score": 0.75, "covered": 4, "total": 5, "skipped_lines": [5]}
    assert {name: found[name] for name in expected} == expected
    assert run.evaluate() == [found]


def test_people_are_never_offered_the_unknown_word(run, ask):
    everything = run.predict("他说", k=None)
    assert sum(chance for _, chance in everything) == pytest.approx(1, abs=1e-4)
    assert "<unk>" in dict(everything[:10]) and "<unk>" not in ask("predict", "他说")
    texts = [run.generate(start, seed=seed) for seed in range(5) for start in ("", "中国", "好。")]
    assert all(len(text) > 2 and "<" not in text and " " not in text for text in texts)
    assert len(set(texts)) == len(texts) and texts[1].startswith("中国")
    assert ask("generate", "中国", "--seed", 0) == f"{texts[1]}\n"


def test_each_line_is_printed_with_its_file(run, ask, tmp_path):
    (tmp_path / "a.txt").write_text("中国经济\n\n改革\n", "utf-8")
    (tmp_path / "b\tc.txt").write_text("发展", "utf-8")
    rows = [line.split("\t") for line in ask("score", tmp_path, "--per-line").splitlines()]
    names = [f"{tmp_path}/a.txt"] * 3 + [f"{tmp_path}/b\\tc.txt"]
    assert [(row[0], row[5]) for row in rows] == list(zip("1231", names, strict=True))
    assert rows[1][1:5] == ["", "0", "0", ""]
    assert float(rows[3][1]) == pytest.approx(log10_probs(run, ["发展"])[0], abs=1e-5)
    tokens = [
        line.split("\t")[:2]
        for line in ask("score", tmp_path / "a.txt", "--per-token").splitlines()
    ]
    assert tokens == [["1", "中国"], ["1", "经济"], ["1", "</s>"], ["3", "改革"], ["3", "</s>"]]


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        (f"{TEXTS[0]}\r\n".encode("gbk"), []),
        (json.dumps({"id": 7, "body": TEXTS[0]}).encode(), ["--field", "body"]),
        (f"id,body\n7,{TEXTS[0]}\n".encode(), ["--field", "body"]),
    ],
)
def test_standard_input_is_read_as_a_file_is(run, ask, typed, options):
    score = json.loads(ask("score", "-", "--json", "--per-line", *options, typed=typed))
    assert score["log10_prob"] == pytest.approx(log10_probs(run, TEXTS[:1])[0])
    assert [line["source"] for line in score["lines"]] == ["-"]


def test_a_field_of_plain_text_is_refused(run, folder):
    with pytest.raises(NnlmError, match="plain text, with no fields"):
        run.score_file(folder / "test.txt", field="body")


def test_a_mistyped_field_is_shown_the_right_one(run, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"body": "我们"}\n')
    with pytest.raises(NnlmError, match="the fields are 'body'"):
        run.score_file(tmp_path / "a.jsonl", field="Body")


@pytest.mark.parametrize("table", [{"text": TEXTS}, pa.table({"text": TEXTS})])
def test_a_table_is_not_taken_for_its_column_names(run, table):
    with pytest.raises(NnlmError, match="Give the column"):
        run.score_each(table)


def test_the_header_of_a_file_of_pairs_is_no_pair(run, tmp_path):
    (tmp_path / "a.tsv").write_text("better\tworse\n发展经济\t发站经济\n")
    assert run.evaluate(pairs=[tmp_path / "a.tsv"])[0]["total"] == 1


def test_a_used_run_pickles_to_its_place(run):
    expected = run.score(TEXTS), run.similar("中国")
    data = pickle.dumps(run)
    again = pickle.loads(data)
    assert len(data) < 1000 and (again.score(TEXTS), again.similar("中国")) == expected


SERVER = """
import multiprocessing, sys, torch, nnlm
run, lines = nnlm.load(sys.argv[1]), open(sys.argv[2], encoding="utf-8").readlines()
def answer(_):
    return run.score(lines), run.score(lines[0]), run.predict("中国"), run.similar("中国")
before = answer(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(answer, range(2)).get(200) == [before] * 2
assert torch.get_num_threads() == 2
"""


def test_a_used_run_answers_after_a_fork(run, folder):
    command = [sys.executable, "-c", SERVER, str(run.published.folder), folder / "test.txt"]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "2"})
