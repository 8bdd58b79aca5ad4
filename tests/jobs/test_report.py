"""The report as a real browser shows it."""

from itertools import combinations

import numpy as np
import pytest

from nnlm.store.results import Evaluation, Tokenized
from tests.references import MARKUP

TOKENIZED = {"text__tokenizer": "whitespace", "vocab__min_count": 1}


@pytest.fixture(scope="module")
def show(browser):
    """Opens a run's report with the network off. The page also has `requests` and `errors`."""

    def show(run):
        page = browser.new_context(offline=True).new_page()
        page.requests, page.errors = [], []
        page.on("request", lambda request: page.requests.append(request.url))
        page.on("console", lambda message: page.errors.append(message.text))
        page.goto(f"file://{run.stages['report'].folder}/index.html")
        return page

    return show


@pytest.fixture(scope="module")
def run(marked_up):
    return marked_up


@pytest.fixture(scope="module")
def page(show, run):
    return show(run)


def test_the_page_needs_nothing_else(page):
    assert (page.requests, page.errors) == ([page.url], [])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_it_names_its_run_and_its_corpus(page, run):
    assert page.title() == f"<b>语料, run {run.published.id}: nnlm report"
    assert run.published.id in page.inner_text("header")
    assert run.settings["input.paths"][0] in page.inner_text("header")


def test_it_can_be_read_on_a_phone(show, run):
    page = show(run)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= 390")
    heights = "all => all.map(each => each.getBoundingClientRect().height)"
    assert min(page.locator("svg text").evaluate_all(heights)) >= 10
    # No word of these is broken over lines.
    assert max(page.locator("#perplexity td, #times td").evaluate_all(heights)) < 30


def test_corpus_text_stays_text(page):
    assert page.locator("script, img, b").count() == 0
    assert all(token in page.inner_text("#ngrams") for token in MARKUP)
    assert "<b>.png" in page.inner_text("#corpus")


def test_it_shows_the_runs_own_figures(page, run):
    corpus = page.inner_text("#corpus")
    assert f"{run.stages.need(Tokenized).result.tokens:,}" in corpus
    assert "language models are of the filtered text" in corpus
    for result in run.stages.need(Evaluation).result.perplexity["test"].values():
        assert f"{result['perplexity']:,.1f}" in page.inner_text("#perplexity")
    assert page.locator(".chart polyline").count() == 4
    assert {"tokenize", "svd", "train"} <= set(page.inner_text("#times").split())


@pytest.mark.parametrize("kind", ["nnlm", "svd"])
def test_it_shows_each_kind_of_vectors(page, run, kind):
    section = page.locator(f"#vectors-{kind}")
    scores = section.locator(".scores").inner_text()
    assert f"{run.evaluate(kind)[0]['score']:.3f}" in scores and "3 of 4" in scores
    row = section.locator(".neighbours tr").first
    expected = run.similar(row.locator("th").inner_text(), kind, k=8)
    assert row.locator("bdi").all_inner_texts() == [token for token, _ in expected]
    spans = section.locator(".map text").evaluate_all(
        "all => all.map(t => [t.x.baseVal[0].value, t.y.baseVal[0].value, t.getBBox().width])"
    )
    assert len(spans) > 20
    for (x1, y1, width1), (x2, y2, width2) in combinations(spans, 2):
        assert abs(x1 - x2) >= (width1 + width2) / 2 or abs(y1 - y2) >= 13


def test_the_heat_map_holds_the_counts(page, run):
    ids = run.vocabulary.ids(page.locator(".heat th[scope=row]").all_inner_texts())
    titles = page.locator(".heat td[title]").evaluate_all("all => all.map(cell => cell.title)")
    counts = [int(title.rpartition(": ")[2].replace(",", "")) for title in titles]
    assert counts == run.matrix("cooccur").toarray()[np.ix_(ids, ids)].ravel().tolist()


def test_a_run_without_models_has_a_report_too(show, build):
    page = show(build("甲 甲\n", "report", input__holdout=0, **TOKENIZED))
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert sections == ["corpus", "ngrams", "times"]
    assert "filtered" not in page.inner_text("body")
