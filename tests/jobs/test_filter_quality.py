"""What a filter keeps, with a model of news, of text from elsewhere among junk."""

import random
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nnlm
from benchmarks.junk import KINDS, with_junk
from jobs.summary import summarize
from nnlm.filtering.grammar import order_evidence
from nnlm.text.tokenizer import simplifier
from tests.jobs.test_input import TINY_SPLITS
from tests.nnlm.corpus.samples import as_text, save


def as_table(file, rows):
    pq.write_table(pa.table(list(zip(*rows, strict=True)), ["kind", "text"]), file)
    return file


@pytest.fixture(scope="module")
def crawl(reviews, tmp_path_factory):
    return as_table(tmp_path_factory.mktemp("crawl") / "crawl.parquet", with_junk(reviews[:1000]))


def test_junk_goes_with_its_reason_and_real_text_stays(filter_with, news_model, crawl):
    table, _ = filter_with(news_model, crawl, input__markup="keep")
    rows = table.to_pylist()

    def share(kind, *reasons):
        return np.mean([row["reason"] in reasons for row in rows if row["kind"] == kind])

    assert share("real", None) >= 0.98
    assert all(row["kept"] == (row["reason"] is None) for row in rows)
    expected = {
        "mojibake": ["UTF-8 as GBK", "UTF-8 as Latin-1", "GBK as Latin-1", "GBK as UTF-8"],
        "gibberish": ["random Han", "random common Han", "keyboard mash", "base64"],
        "repetitive": ["a rule", "a repeated phrase", "a repeated text"],
        "no words": ["numbers", "signs"],
        "menu": ["a menu"],
        "empty": ["empty"],
    }
    for reason, kinds in expected.items():
        assert min(share(kind, reason) for kind in kinds) >= 0.9, reason
    alone = news_model.score_each(table["text"], "ngram")["bits_per_char"].to_pylist()
    assert table["bits_per_char"].to_pylist() == pytest.approx(alone)


def test_the_best_share_is_real_and_the_summary_shows_it(filter_with, news_model, crawl):
    table, outcome = filter_with(news_model, crawl, filter__keep=0.3)
    best = table.filter(table["kept"])
    assert len(best) == 750
    assert Counter(best["kind"].to_pylist())["real"] >= 0.98 * 750
    others = [row for row in table.to_pylist() if row["reason"] == "not among the best"]
    assert max(best["adjusted_bits"].to_pylist()) <= min(row["adjusted_bits"] for row in others)
    summary = summarize(outcome)
    assert "Kept 750 (30.0%), and dropped 1,750." in summary
    assert re.search(rf"not among the best +{len(others)} ", summary)
    shown = re.findall(r"^ +(?:best|\d+%|worst) +([\d.]+) +(kept|dropped) +'.+", summary, re.M)
    assert len(shown) == 7 and shown == sorted(shown, key=lambda row: float(row[0]))
    assert (shown[0][1], shown[-1][1]) == ("kept", "dropped")


def test_the_kinds_of_words_tell_a_sentence_from_its_shuffle(reviews):
    english = "She said that the ferry would leave at noon, and those who missed it had to wait."
    tokenizer, draw = nnlm.Tokenizer(), random.Random(0)

    def evidence(texts):
        batches = tokenizer.cut_batches(texts)
        chosen = ((each, np.ones(len(each.record_offsets) - 1, bool)) for each in batches)
        return np.concatenate([order_evidence(*each) for each in chosen])

    for real in ([text for text in reviews[:500] if len(text) > 30], [english] * 100):
        assert np.mean(evidence(real) > 0) > 0.9
        assert np.mean(evidence([KINDS["shuffled words"](text, draw) for text in real]) < 0) > 0.9
    assert np.isnan(evidence(["Паром уходит в полдень.", ""])).all()


def test_other_scripts_stay_though_the_model_lacks_them(filter_with, news_model, news, tmp_path):
    traditional = type(simplifier())("s2t")
    rows = [("real", traditional.convert(line)) for line in news[-300:] if len(line) > 10]
    rows += [
        ("real", "The ferry leaves at noon, and those who miss it must wait for the evening tide."),
        ("real", "Die Fähre legt mittags ab, und wer sie verpaßt, muß auf die Abendflut warten."),
        ("real", "Le bac part à midi ; ceux qui l'ont raté attendront la marée du soir."),
        ("real", "Паром уходит в полдень, а опоздавшим придётся ждать вечернего прилива."),
        ("real", "渡し船は正午に出ます。乗り遅れた人は夕方の潮を待つしかありません。"),
        ("real", "나룻배는 정오에 떠나고, 놓친 사람은 저녁 밀물을 기다려야 한다."),
        ("real", "白日依山尽，黄河入海流。欲穷千里目，更上一层楼。"),
        ("real", "好"),
        ("real", "“行！”"),
        ("real", "请依次打开设置 > 通用 > 关于本机 > 名称 > 编辑，输入新的名字以后重新启动手机。"),
    ]
    table, _ = filter_with(news_model, as_table(tmp_path / "real.parquet", rows))
    kept = table["kept"].to_pylist()
    assert all(kept[-10:]) and np.mean(kept) >= 0.98


def test_the_share_is_of_the_whole_corpus_on_any_partitions(
    filter_with, news_model, news, reviews, tmp_path
):
    save(tmp_path / "news.txt", as_text(news[-1000:] + ["我们要发展经济。"] * 500))
    save(tmp_path / "reviews.txt", as_text(reviews[:1500]))
    table, _ = filter_with(news_model, tmp_path, filter__keep=0.1)
    sources = Counter(table.filter(table["kept"])["source"].to_pylist())
    assert sources.total() == 300 and sources[str(tmp_path / "news.txt")] > 290
    again, outcome = filter_with(news_model, tmp_path, filter__keep=0.1, **TINY_SPLITS)
    assert len(outcome.table.children()) > 8 and again == table


@pytest.mark.parametrize("keep", [0.2, 0.8])
def test_length_alone_neither_wins_nor_loses(filter_with, news_model, news, tmp_path, keep):
    draw, long = random.Random(0), [line for line in news[-3000:] if len(line) > 100]
    clauses = [[each for each in re.findall("[^，。]+", line) if len(each) > 3] for line in long]
    rows = [("long", line) for line in long] + [("short", draw.choice(each)) for each in clauses]
    table, _ = filter_with(news_model, as_table(tmp_path / "a.parquet", rows), filter__keep=keep)
    kept = Counter(table.filter(table["kept"])["kind"].to_pylist())
    assert kept["short"] / len(long) == pytest.approx(keep, abs=0.08)


def test_a_model_without_back_off_takes_no_text_for_salad(filter_with, build, news, tmp_path):
    run = build("\n".join(news[:2000]), "ngram_lm", ngram__smoothing="add-k")
    table, _ = filter_with(run, save(tmp_path / "a.txt", as_text(news[-300:])))
    assert np.mean(table["kept"]) >= 0.98
