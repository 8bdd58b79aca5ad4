"""Keeps other sites' pages from driving the Prefect server through a visitor's browser.

Prefect's own CORS and CSRF settings cover neither WebSockets nor a site that points its name at
this machine.
"""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# The UI loads nothing from elsewhere, and no other page may frame it.
CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class SameOrigin:
    app: ASGIApp
    hosts: Collection[str] | None
    """The names that the server answers to. None for any, where a password keeps strangers out."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(Headers(scope=scope)):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            refusal = PlainTextResponse("Requests from another origin are refused.", 403)
            await refusal(scope, receive, send)

    def _admits(self, headers: Headers) -> bool:
        host, origin = headers.get("host", ""), headers.get("origin")
        if self.hosts is not None and urlsplit(f"//{host}").hostname not in self.hosts:
            return False
        return origin is None or origin.partition("://")[2] == host
