"""How soon `nnlm explore` is up, and how soon it answers, in a real browser.

python -m benchmarks.explore OUT TEXT

The sentences come from TEXT, and the words and phrases from those sentences and the vocabulary.
"""

import random
import re
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import psutil
import typer
from playwright.sync_api import Page, sync_playwright

import nnlm
from benchmarks.harness import NNLM
from nnlm.ids.special import FIRST_WORD

QUERIES = 30
_RECORD = """const send = fetch;
window.asked = [];
window.fetch = (path, options) => (asked.push([path, options.body]), send(path, options));"""
# Milliseconds from Enter until every panel of the screen holds its answer.
_ASK = """async ([field, text]) => {
  const element = document.querySelector(field), start = performance.now();
  element.value = text;
  element.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
  await new Promise((done) => {
    const check = () => document.querySelector("[aria-busy=true]") || done();
    new MutationObserver(check).observe(document.body, {subtree: true, attributes: true});
    check();
  });
  return performance.now() - start;
}"""


def _texts(run: nnlm.Run, text: Path) -> dict[str, tuple[str, str, list[str]]]:
    """By kind of query: its screen, its field, and what is typed."""
    draw = random.Random(0)
    with text.open(encoding="utf-8") as file:
        found = re.findall(r"[^。\n]{10,60}。", "".join(islice(file, 2000)))
    sentences = draw.sample(found, QUERIES + 1)
    ranks = np.geomspace(FIRST_WORD, len(run.vocabulary) - 1, 3 * QUERIES).astype(int)
    words = [
        word for word in run.vocabulary.tokens.take(np.unique(ranks)).to_pylist() if word.isalpha()
    ]
    phrases = ["".join(run.tokenize(sentence)[1 : draw.choice([3, 4])]) for sentence in sentences]
    return {
        "a word": ("words", "#word", draw.sample(words, QUERIES + 1)),
        "a phrase": ("words", "#word", phrases),
        "a sentence": ("sentences", "#a", sentences),
        "terms": ("terms", "#filter", draw.sample(words, QUERIES + 1)),
    }


def _time(page: Page, kind: str, screen: str, field: str, texts: list[str]) -> None:
    page.get_by_role("link", name=screen).click()
    first = page.evaluate(_ASK, [field, texts[0]])
    page.evaluate("asked.length = 0")
    later = [page.evaluate(_ASK, [field, text]) for text in texts[1:]]
    print(f"{kind}: the first {first:.0f} ms, then the whole screen {_summary(later)}")
    alone = defaultdict(list)
    with httpx.Client(base_url=page.url.partition("#")[0], trust_env=False) as client:
        for path, body in page.evaluate("asked"):
            elapsed = client.post(path, content=body).elapsed
            alone[path.rpartition("/")[2]].append(1000 * elapsed.total_seconds())
    for name, times in alone.items():
        print(f"  {name}, asked again alone: {_summary(times)}")


def _summary(times: list[float]) -> str:
    return f"median {statistics.median(times):.0f} ms, most {max(times):.0f} ms"


def main(output: Path, text: Path) -> None:
    asked = _texts(nnlm.load(output), text)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, start = browser.new_page(), time.perf_counter()
        page.add_init_script(_RECORD)
        command = [NNLM, "explore", output, "--port=0"]
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(re.findall(r"http\S+", server.stdout.readline())[0])
                page.wait_for_selector("#word")
                print(f"the page is up: {time.perf_counter() - start:.1f} s")
                page.wait_for_selector("#map text")
                print(f"its first map: {time.perf_counter() - start:.1f} s")
                for kind, typed in asked.items():
                    _time(page, kind, *typed)
                print(f"memory: {server.memory_info().rss / 1e9:.1f} GB")
            finally:
                server.terminate()


if __name__ == "__main__":
    typer.run(main)
