"""The web application. The page posts each question as JSON to `/api/RUN/NAME`."""

import asyncio
import json
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from nnlm.errors import NnlmError
from nnlm.explore import maps, sentences, terms, words
from nnlm.explore.output import Output

QUESTIONS: dict[str, Callable[..., Any]] = {
    "prepare-words": words.prepare,
    "word": words.summary,
    "neighbours": words.neighbours,
    "collocations": words.collocations,
    "ngrams": words.ngrams,
    "nearby-map": maps.nearby,
    "corpus-map": maps.whole_corpus,
    "prepare-sentences": sentences.prepare,
    "surprise": sentences.surprise,
    "next": sentences.next_words,
    "expected": sentences.expected_words,
    "terms": terms.listed,
    "dictionary": terms.dictionary,
}
"""Each takes the run that the address names, and the keys of the JSON as its other arguments."""
_ARGUMENTS = TypeAdapter(dict[str, Any])


def create_app(place: str) -> Starlette:
    output = Output(place)
    # A run loads its models on first use, so queries take turns.
    turn = asyncio.Lock()

    async def answer(request: Request, ask: Callable[[dict[str, Any]], Any]) -> Response:
        arguments = _ARGUMENTS.validate_json(await request.body())
        async with turn:
            if await request.is_disconnected():  # The user has typed on.
                return Response(status_code=204)
            return _as_json(await run_in_threadpool(ask, arguments))

    async def question(request: Request) -> Response:
        run, name = request.path_params["run"], request.path_params["name"]
        if name not in QUESTIONS:
            raise HTTPException(404)
        ask = _checked(QUESTIONS[name])
        return await answer(request, lambda arguments: ask(output.open(run), **arguments))

    async def comparison(request: Request) -> Response:
        return await answer(request, lambda arguments: _checked(output.compare)(**arguments))

    def report(request: Request) -> Response:
        return HTMLResponse(output.report(request.path_params["run"]))

    return Starlette(
        routes=[
            Route("/api/runs", lambda _: _as_json(output.overview()), methods=["POST"]),
            Route("/api/comparison", comparison, methods=["POST"]),
            Route("/api/{run}/{name}", question, methods=["POST"]),
            Route("/runs/{run}/report", report),
            Mount("/", StaticFiles(packages=[("nnlm.explore", "static")], html=True)),
        ],
        exception_handlers=dict.fromkeys([NnlmError, OSError, ValidationError], _refusal),
    )


@cache
def _checked(question: Callable[..., Any]) -> Callable[..., Any]:
    return validate_call(config={"arbitrary_types_allowed": True})(question)


def _as_json(value: Any) -> Response:
    return Response(json.dumps(value, allow_nan=False), media_type="application/json")


def _refusal(_: Request, error: Exception) -> Response:
    message = f"{error.errors()[0]['msg']}." if isinstance(error, ValidationError) else str(error)
    return PlainTextResponse(message.encode(errors="replace"), 400)
