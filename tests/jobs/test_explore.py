"""`nnlm explore` as a real browser shows it."""

import math
import os
import re
import shutil
import signal
from itertools import combinations
from pathlib import Path
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect

import nnlm
from nnlm.explore.output import Output
from nnlm.queries.comparing import compare
from tests.operations.processes import Started, run_nnlm
from tests.references import MARKUP

SCRIPT, IMAGE, _ = MARKUP
SENTENCE = f"东京 {SCRIPT} 东海 没见过"
SCREENS = {
    "start": {},
    "words": {"word": SCRIPT},
    "sentences": {"screen": "sentences", "a": SENTENCE, "b": " ".join(MARKUP)},
    "terms": {"screen": "terms"},
    "runs": {"screen": "runs"},
}
# The first answers wait for kernels to compile.
PATIENCE_MS = 120_000


def files_in(folder):
    return {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("explored") / "out"


@pytest.fixture(scope="module")
def runs(marked_up, out):
    """Oldest first: one with everything, one with a vocabulary alone, and one of higher order."""
    shutil.copytree(marked_up.settings["output"], out, symlinks=True)
    first = nnlm.load(out)
    bare = marked_up.again("vocab", out=out, text__lowercase=True)
    return first, bare, marked_up.again(out=out, ngram__order=4)


@pytest.fixture(scope="module")
def run(runs):
    return runs[-1]


@pytest.fixture(scope="module")
def url(runs, out, tmp_path_factory):
    """Of the command, which can import neither Spark nor Prefect, and must leave `out` alone."""
    absent, before = tmp_path_factory.mktemp("absent"), files_in(out)
    for package in ("pyspark", "prefect"):
        (absent / f"{package}.py").write_text("raise ImportError")
    path = os.pathsep.join(filter(None, [str(absent), os.environ.get("PYTHONPATH")]))
    with Started("nnlm", "explore", out, "--port=0", env={"PYTHONPATH": path}) as command:
        url = command.wait_for(lambda: re.search(r"http://\S+", command.output))[0]
        command.assert_listens_on_loopback_only()
        yield url
        command.process.send_signal(signal.SIGINT)
        assert len(command.finish().splitlines()) == 1
    assert files_in(out) == before


@pytest.fixture
def show(browser, url):
    """Opens the page with these choices. It may ask no other host, and have no script fail."""
    context, errors, requests = browser.new_context(), [], []
    context.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=30_000)
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: requests.append(request))

    def show(width=1280, **choices):
        page = context.new_page()
        page.requests = requests
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"{url}/#{urlencode(choices)}")
        page.wait_for_selector("nav [aria-current]")
        return settled(page)

    yield show
    context.close()
    assert errors == []
    assert all(request.url.startswith(url) for request in requests)


def settled(page):
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
    return page


def enter(page, field, text):
    page.fill(field, text)
    page.press(field, "Enter")
    return settled(page)


def rows(page, within):
    return page.locator(f"{within} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


@pytest.mark.parametrize("screen", SCREENS)
def test_each_screen_fits_a_phone_and_keeps_corpus_text_as_text(show, screen):
    page = show(390, **SCREENS[screen])
    assert page.evaluate("document.documentElement.scrollWidth <= 390")
    assert page.locator("main :is(script, img, b), header b").count() == 0
    assert {"runs": "<b>语料", "terms": IMAGE}.get(screen, SCRIPT) in page.inner_text("main")
    assert page.title().startswith("<b>语料: ")


@pytest.mark.parametrize("text", ["东京", "东京 东海"])
def test_a_word_or_phrase_gets_the_answers_of_the_queries(show, run, text):
    page = enter(show(), "#word", text)
    assert page.locator("#summary dd").first.inner_text() == f"{run.count(text):,}"
    assert rows(page, "#collocations") == [
        [word, f"{count:,}", f"{score:.1f}"] for word, count, score in run.collocations(text, 15)
    ]
    orders = range(len(text.split()) + 1, 5)
    assert rows(page, "#ngrams") == [
        [ngram, str(count)] for order in orders for ngram, count in run.top(order, 10, text, False)
    ]
    for kind in ("svd", "nnlm"):
        page.get_by_label(kind, exact=True).check()
        expected = [[word, f"{cosine:.2f}"] for word, cosine in run.similar(text, kind, 15)]
        assert rows(settled(page), "#neighbours") == expected


@pytest.mark.parametrize(("scope", "width"), [("nearby", 390), ("corpus", 1280)])
def test_the_map_marks_the_word_and_hides_no_label(show, scope, width):
    page = show(width, word="东京", map=scope)
    assert page.text_content("#map .subject") == "东京"
    boxes = page.locator("#map text").evaluate_all(
        "all => all.map(t => [t.x.baseVal[0].value, t.y.baseVal[0].value, t.getBBox().width])"
    )
    assert len(boxes) > 20
    for (x1, y1, width1), (x2, y2, width2) in combinations(boxes, 2):
        assert abs(x1 - x2) >= (width1 + width2) / 2 or abs(y1 - y2) >= 13
    other = page.locator("#map svg > a", has_text=re.compile("^..$")).first
    word = other.text_content()
    other.click()
    expect(page.locator("#summary h1")).to_have_text(word)


def test_an_unknown_word_leads_to_those_spelt_like_it(show):
    page = show(word="东京都")
    assert "Not in the corpus" in page.inner_text("#summary")
    page.locator("#summary").get_by_role("link", name="东京").click()
    expect(page.locator("#word")).to_have_value("东京")
    assert "at most 200 characters" in enter(page, "#word", "长" * 201).inner_text("#summary")


@pytest.mark.parametrize(("screen", "answer"), [("words", "#summary h1"), ("sentences", ".token")])
def test_nothing_is_asked_while_an_input_method_composes(show, screen, answer):
    page = show(screen=screen)
    session, asked = page.context.new_cdp_session(page), len(page.requests)
    for pinyin in ("dong", "dong jing"):
        ends = dict.fromkeys(["selectionStart", "selectionEnd"], len(pinyin))
        session.send("Input.imeSetComposition", {"text": pinyin, **ends})
        page.wait_for_timeout(300)
    enter_key = {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229}
    session.send("Input.dispatchKeyEvent", enter_key)
    page.wait_for_timeout(100)
    assert (page.input_value(":focus"), page.requests[asked:]) == ("dong jing", [])
    session.send("Input.insertText", {"text": "东京"})
    expect(page.locator(answer).first).to_contain_text("东京")


def test_the_keyboard_alone_will_do(show, run):
    page = show()

    def tab_to(selector, key="Tab"):
        for _ in range(12):
            page.keyboard.press(key)
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"{key} does not reach {selector}.")

    page.keyboard.insert_text("东京")
    page.keyboard.press("Enter")
    tab_to("[name=vectors]")
    page.keyboard.press("ArrowRight")
    settled(page)
    tab_to("#neighbours a")
    page.keyboard.press("Enter")
    expect(page.locator("#summary h1")).to_have_text(run.similar("东京", "svd")[0][0])
    page.go_back()
    expect(page.locator("#summary h1")).to_have_text("东京")
    page.keyboard.press("/")
    expect(page.locator("#word")).to_be_focused()
    tab_to("nav a:nth-child(3)", "Shift+Tab")
    page.keyboard.press("Enter")
    settled(page)
    tab_to("#terms input")
    page.keyboard.press("Space")
    assert page.inner_text("#dictionary h2") == "Your dictionary: 1 term"


@pytest.mark.parametrize("model", ["mix", "ngram"])
def test_two_sentences_stand_side_by_side_coloured_by_surprise(show, run, model):
    page = show(screen="sentences", model=model)
    enter(enter(page, "#a", SENTENCE), "#b", "东京 东海")
    bits = [-log10 * math.log2(10) for _, log10 in run.score_tokens(SENTENCE, model)]
    tokens = page.locator("#tokens-a .token")
    assert tokens.locator("small").all_inner_texts() == [f"{each:.1f}" for each in bits]
    assert page.locator(".token.unknown bdi").all_inner_texts() == ["没见过"]
    colours = tokens.evaluate_all("all => all.map(t => getComputedStyle(t).backgroundColor)")
    assert len(set(colours)) == len(bits)
    a, b = (page.locator(f"#tokens-{side}").bounding_box() for side in "ab")
    assert a["y"] == b["y"] and a["x"] < b["x"]
    assert page.inner_text("#verdict").startswith("B is ")
    enter(page, "#b", "")
    assert page.inner_text("#verdict").startswith("Type a sentence")


def test_the_likely_words_follow_the_text_or_the_picked_token(show, run):
    def chances(text):
        return [f"{chance:.1%}" for _, chance in run.predict(text)]

    page = show(screen="sentences", a="东京 东海\n东山 南京")
    for place, before in [(0, ""), (1, "东京"), (4, "东京 东海\n东山")]:
        page.locator(".token").nth(place).click()
        assert [chance for _, chance in rows(settled(page), "#next-a")] == chances(before)
    enter(page, "#a", "东京")
    assert [chance for _, chance in rows(page, "#next-a")] == chances("东京")
    page.locator("#next-a").get_by_role("button", name=SCRIPT).click()
    assert page.input_value("#a") == f"东京 {SCRIPT}"


def test_ticked_terms_are_saved_as_a_dictionary(show, run):
    def saved():
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").click()
        return Path(download.value.path()).read_text("utf-8")

    page, terms = show(screen="terms"), run.terms(None)
    assert [term for term, _, _ in rows(page, "#terms")] == [term for term, _, _ in terms[:100]]
    page.get_by_role("button", name="Show more").click()
    assert len(rows(settled(page), "#terms")) == min(len(terms), 200)
    matching = [each for each in terms if "<img" in each.term]
    assert len(rows(enter(page, "#filter", "<IMG"), "#terms")) == len(matching) > 0
    page.locator("#terms input").first.check()
    page.reload()
    expect(page.locator("#terms input").first).to_be_checked()
    assert saved().split()[0] == matching[0].term.split()[0] and saved().count("\n") == 1
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="likely").click()
    assert saved() == (run.stages["terms"].folder / "user_dict.txt").read_bytes().decode()


def test_runs_show_what_differed_and_compare_on_one_text(show, runs):
    page, (first, _, last) = show(screen="runs"), runs
    cards = page.locator(".run")
    assert cards.locator(".top code").all_inner_texts() == [r.published.id for r in runs[::-1]]
    assert "text.lowercase false → true" in cards.nth(1).inner_text()
    assert page.locator(".trend circle").count() == 2 * 3 + 3 + 3
    page.get_by_role("button", name="Score").click()
    assert "has no ngram_lm" in settled(page).inner_text("#scores")
    cards.nth(1).get_by_role("checkbox").uncheck()
    cards.nth(2).get_by_role("checkbox").check()
    assert rows(page, "#comparison") == [["ngram.order", "3", "4"]]
    page.get_by_role("button", name="Score").click()
    expected = [f"{row['bits_per_char']:.3f}" for row in compare([first, last])[0]]
    assert rows(settled(page), "#scores")[0] == ["bits per character", *expected]
    cards.nth(2).get_by_role("link", name="Report").click()
    expect(page.locator("header")).to_contain_text(first.published.id)
    assert page.evaluate("getComputedStyle(document.body).maxWidth") == "1000px"


def test_a_run_with_few_outputs_shows_what_it_has_and_how_to_get_the_rest(show, runs):
    page, bare = show(word="东京"), runs[1]
    page.select_option("#run", bare.published.id)
    assert rows(settled(page), "#collocations")[0][0] == bare.collocations("东京")[0].token
    assert "--only svd" in page.inner_text("#neighbours")
    assert "--only ngrams" in page.inner_text("#ngrams")
    for screen, stage in [("sentences", "ngram_lm"), ("terms", "terms")]:
        page.get_by_role("link", name=screen).click()
        assert f"--only {stage}" in page.inner_text("main")


@pytest.mark.parametrize(
    "headers",
    [{"Host": "elsewhere.test"}, {"Origin": "http://elsewhere.test"}, {"Origin": "null"}],
    ids=str,
)
def test_other_hosts_and_origins_are_refused(url, run, headers):
    with httpx.Client(base_url=url, trust_env=False) as client:
        for method, path in [("POST", "api/runs"), ("GET", f"runs/{run.published.id}/report")]:
            assert client.request(method, path, headers=headers).status_code == 403
            answer = client.request(method, path, headers={"Origin": url})
            assert answer.status_code == 200
            assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]


def test_bad_questions_get_a_message(url, run):
    name = run.published.id
    for path, body, message in [
        ("gone/word", '{"text": "东京"}', "There is no run 'gone'"),
        (f"{name}/word", "[", "Invalid JSON"),
        (f"{name}/word", '{"text": 1}', "valid string"),
        (f"{name}/next", '{"text": "", "model": "other"}', "There is no model"),
        (f"{name}/surprise", '{"text": "的", "model": "ngram"}', "no text to score"),
    ]:
        answer = httpx.post(f"{url}/api/{path}", content=body, timeout=None, trust_env=False)
        assert (answer.status_code, message in answer.text) == (400, True), answer.text


def test_one_run_or_a_copy_of_it_can_be_named(runs, tmp_path):
    bare = runs[1].published
    shutil.copytree(bare.folder.path, tmp_path / bare.id)
    for place, count in [(bare.folder.path, 3), (tmp_path / bare.id, 1)]:
        overview = Output(str(place)).overview()
        assert (overview["first"], len(overview["runs"])) == (bare.id, count)


def test_the_command_says_why_it_cannot_start(url, out, tmp_path):
    assert "holds no finished run" in run_nnlm("explore", tmp_path, status=1)
    taken = url.rpartition(":")[2]
    assert "Choose another --port" in run_nnlm("explore", out, "--port", taken, status=1)
