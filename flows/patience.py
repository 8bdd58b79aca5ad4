"""Repeats a request that found the database busy. Prefect's own clients do, but not its UI."""

import asyncio
from dataclasses import dataclass
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

# With SQLite, a request that reads and then writes fails at once if another is writing.
WAIT_SECONDS = (0.05, 0.1, 0.2, 0.5, 1, 1, 2, 2, 4)


@dataclass(frozen=True)
class RepeatIfBusy:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received: list[Message] = []
        if scope["type"] == "http":
            for seconds in WAIT_SECONDS:
                if await self._is_served(scope, _replaying(received, receive), send):
                    return
                await asyncio.sleep(seconds)
        await self.app(scope, _replaying(received, receive), send)

    async def _is_served(self, scope: Scope, receive: Receive, send: Send) -> bool:
        is_busy = False

        async def send_unless_busy(message: Message) -> None:
            nonlocal is_busy
            is_busy |= message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not is_busy:
                await send(message)

        try:
            await self.app(dict(scope), receive, send_unless_busy)
        except Exception:  # Starlette answers, and then raises the cause.
            if not is_busy:
                raise
        return not is_busy


def _replaying(received: list[Message], receive: Receive) -> Receive:
    again = received.copy()

    async def replay() -> Message:
        if again:
            return again.pop(0)
        message = await receive()
        if message["type"] == "http.request":
            received.append(message)
        return message

    return replay
