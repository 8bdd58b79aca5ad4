"""A Prefect server's process: the application of `prefect server start`, behind our guard.

`python -m flows.server SOCKET ui|temporary` serves an inherited socket until its standard input
closes, so it never outlives the process that started it.
"""

import asyncio
import os
import socket
import sys
import threading
from typing import TYPE_CHECKING

from flows.environment import LOOPBACK, url_of
from flows.prefect_internals import keep_pages_fresh, keep_server_offline
from nnlm.process.garbage import importing

if TYPE_CHECKING:
    import uvicorn

SHUTDOWN_SECONDS = 3
SERVER_SETTINGS = {
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    # The memo counts the blocks that a temporary server skips as registered, and a UI on the same
    # database would then have none to send a notification with.
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}
UI_SETTINGS = {
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # At the default of 60, the first run of a new schedule could be missed.
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "20",
}
TEMPORARY_SETTINGS = {"PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false"}

_migrating = threading.Lock()
_running: "list[uvicorn.Server]" = []


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    with _migrating:  # SQLite cannot undo half a migration.
        if not _running:
            os._exit(0)
    _running[0].should_exit = True


def _make_server(host: str, *, temporary: bool) -> "uvicorn.Server":
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    from flows.guard import CONTENT_POLICY, SameOrigin
    from flows.patience import RepeatIfBusy

    keep_server_offline()
    has_password = get_current_settings().server.api.auth_string is not None
    hosts = None if has_password else {host, LOOPBACK, "localhost"}
    app = create_app(ephemeral=temporary)
    if not temporary:
        keep_pages_fresh()
    config = uvicorn.Config(
        SameOrigin(RepeatIfBusy(app), hosts),
        interface="asgi3",
        lifespan="on",
        log_level="warning",
        headers=[("Content-Security-Policy", CONTENT_POLICY)],
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


async def _serve(listener: socket.socket, *, temporary: bool) -> None:
    with importing():
        from filelock import FileLock
        from prefect.settings import get_current_settings

        server = _make_server(listener.getsockname()[0], temporary=temporary)
    # It migrates its database as it starts, which two servers must not do at once.
    with FileLock(get_current_settings().home / "nnlm-migration.lock"), _migrating:
        serving = asyncio.create_task(server.serve([listener]))
        while not (server.started or serving.done()):
            await asyncio.sleep(0.01)
        _running.append(server)
    await serving
    os._exit(0 if server.started else 1)


def main() -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    temporary = sys.argv[2] == "temporary"
    listener = socket.socket(fileno=int(sys.argv[1]))
    # A notification links to its run only if the server knows its own address.
    own = TEMPORARY_SETTINGS if temporary else UI_SETTINGS | {"PREFECT_UI_URL": url_of(listener)}
    for name, value in (SERVER_SETTINGS | own).items():
        os.environ.setdefault(name, value)
    asyncio.run(_serve(listener, temporary=temporary))


if __name__ == "__main__":
    main()
