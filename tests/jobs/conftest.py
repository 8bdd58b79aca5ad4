"""A browser, and a run of text that looks like markup, for the report and for `nnlm explore`."""

import shutil
from functools import partial

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.references import MARKUP


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def marked_up(build, tmp_path_factory):
    """It has every output, and `again(only, out=..., key=value)` for a run with some changes."""
    folder, random = tmp_path_factory.mktemp("marked-up"), np.random.default_rng(0)
    words = [*MARKUP, "的", *(a + b for a in "东南西北中上下前" for b in "京海山河城湖江州")]
    lines = [" ".join(words[i % len(words)] for i in random.zipf(1.2, 9) - 1) for _ in range(600)]
    lines[::7] = [f"量子 引擎 {line} 量子 引擎" for line in lines[::7]]  # A likely term.
    corpus = folder / "<b>语料"
    corpus.mkdir()
    (corpus / "text.txt").write_text("\n".join(lines), encoding="utf-8")
    (corpus / "<b>.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    (folder / "stop").write_text("的\n", encoding="utf-8")
    (folder / "pairs").write_text(
        "东京 南京 9\n东京 东海 3\n东山 西山 5\n甲 乙 1\n", encoding="utf-8"
    )
    (folder / "analogies").write_text("东京 东海 南京 南海\n", encoding="utf-8")
    again = partial(
        build,
        corpus,
        input__holdout=0.1,
        text__tokenizer="whitespace",
        text__stopwords=str(folder / "stop"),
        vocab__min_count=1,
        evaluate__similarity=str(folder / "pairs"),
        evaluate__analogy=str(folder / "analogies"),
        svd__dim=8,
        train__epochs=2,
    )
    run = again()
    run.again = again
    return run
