"""The command that shows an output in a browser."""

import socket
from contextlib import suppress
from typing import Annotated

import typer

from flows.commands.common import Published
from flows.environment import LOOPBACK

commands = typer.Typer()

PORT = 4300
HEADERS = [
    # A report's styles stand in the page itself.
    (
        "Content-Security-Policy",
        "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    ),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-cache"),
]


@commands.command()
def explore(
    output: Published,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = PORT,
) -> None:
    """Look up words, score sentences, pick terms and compare runs in a browser."""
    import uvicorn
    from threadpoolctl import threadpool_limits

    from flows.guard import SameOrigin
    from flows.servers import listen
    from nnlm.explore.app import create_app

    config = uvicorn.Config(
        SameOrigin(create_app(output), {LOOPBACK, "localhost"}),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="warning",
        headers=HEADERS,
    )
    # Its threads would spin after each small product, on the cores that the browser needs.
    threadpool_limits(1, "blas")
    with listen(LOOPBACK, port) as listener, suppress(KeyboardInterrupt):
        # Or an answer's body waits 40 ms for its header to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        print(f"Open http://{LOOPBACK}:{listener.getsockname()[1]} (Ctrl-C stops it).", flush=True)
        uvicorn.Server(config).run([listener])
