"""Questions to a language model."""

import math
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from nnlm.ids.special import EOS, SPECIAL_TOKENS
from nnlm.queries.run import Run

Sentences = Annotated[str, Field(max_length=2000)]
LISTED = 10
_END = SPECIAL_TOKENS[EOS]


def prepare(run: Run, model: str) -> None:
    """Load now what would hold up a later query."""
    surprise(run, "中文词语 unheard-of", model)
    next_words(run, "中文词语 unheard-of", model)


def surprise(run: Run, text: Sentences, model: str) -> dict[str, Any]:
    """The text's figures, and each token with its bits and whether the model knows it."""
    from nnlm.language.figures import without_infinities

    score, words = run.score([text], model, per_token=True), run.words(model)
    scored = score.pop("lines")[0]["by_token"]
    tokens = pa.array([token for token, _ in scored], words.type)
    known = set(words.filter(pc.is_in(words, tokens)).to_pylist())
    rows = [[token, -log10 * math.log2(10), token in known] for token, log10 in scored]
    return without_infinities(score | {"by_token": rows})


def next_words(run: Run, text: Sentences, model: str) -> list[tuple[str, float, str]]:
    """Each with its probability, and the text as it would then stand."""
    from nnlm.text.joining import continued

    rules = run.language_model(model).reader.tokenizer.rules
    return [
        (token, chance, text + "\n" if token == _END else continued(text, [token], rules))
        for token, chance in run.predict(text, model, LISTED)
    ]


def expected_words(run: Run, before: list[str], model: str) -> list[tuple[str, float]]:
    """After these tokens of a scored text."""
    from nnlm.text.joining import join_tokens

    if _END not in before:  # As a list they are not cut anew, but a list is one sentence.
        return run.predict(before, model, LISTED)
    sentences: list[list[str]] = [[]]
    for token in before:
        if token == _END:
            sentences.append([])
        else:
            sentences[-1].append(token)
    rules = run.language_model(model).reader.tokenizer.rules
    return run.predict("\n".join(join_tokens(each, rules) for each in sentences), model, LISTED)
