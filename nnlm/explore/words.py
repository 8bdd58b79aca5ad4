"""Questions about a word or phrase."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from nnlm.errors import NnlmError
from nnlm.queries.run import Run
from nnlm.store.results import NgramCounts

Phrase = Annotated[str, Field(max_length=200)]
LISTED, LISTED_NGRAMS = 15, 10
# It is in no vocabulary, so that asking for it loads all that an unusual query needs.
_STRANGE_PHRASE = "中文词语 unheard-of"


def prepare(run: Run, vectors: str | None = None) -> None:
    """Load now what would hold up a later query."""
    run.index_counts()
    with suppress(NnlmError):
        run.vocabulary.spelt_like(_STRANGE_PHRASE)
        run.top(1, 1, punctuation=False)
        run.tokenize(_STRANGE_PHRASE)
        run.similar(_STRANGE_PHRASE, vectors)


def summary(run: Run, text: Phrase) -> dict[str, Any]:
    tokens, count = run.query_tokens(text), run.count(text)
    return {
        "tokens": tokens,
        "count": count,
        "unknown": [token for token in tokens if token not in run.vocabulary],
        "spelt_like": [] if count else run.vocabulary.spelt_like(text),
    }


def neighbours(run: Run, text: Phrase, vectors: str) -> dict[str, Any]:
    return {"rows": run.similar(text, vectors, LISTED), "parts": run.vector_parts(text, vectors)}


def collocations(run: Run, text: Phrase) -> list[Any]:
    return run.collocations(text, LISTED) if run.count(text) else []


def ngrams(run: Run, text: Phrase) -> dict[str, Any]:
    """Those that are longer than the text and hold it. With no text, those of the whole corpus."""
    tokens, counted = run.query_tokens(text) if text else [], run.stages.find(NgramCounts)
    longest = len(counted.result.rows) if counted else 1
    return {
        "tokens": tokens,
        "longest": longest,
        "orders": {
            order: run.top(order, LISTED_NGRAMS, text or None, punctuation=False)
            for order in range(len(tokens) + 1, longest + 1)
        },
    }
