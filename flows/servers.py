"""Finding the Prefect server that a command should use, and starting one where there is none."""

import ipaddress
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from flows.environment import CLIENT_PASSWORD, LOOPBACK, SERVER_PASSWORD, prepare_prefect, url_of
from nnlm.errors import NnlmError, TransientError

if TYPE_CHECKING:
    from prefect.settings import Settings

ADDRESS_NAME = "nnlm-ui.url"
START_SECONDS, ANSWER_SECONDS, STOP_SECONDS = 300, 20, 30


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]

    @property
    def api_url(self) -> str:
        return f"{self.url}/api"

    def wait_until_ready(self) -> None:
        # The socket already listens, so the request waits there until the server takes it.
        if fault := _fault(f"{self.api_url}/health", START_SECONDS):
            raise TransientError(
                f"Prefect's server did not start ({fault}). If its database in "
                f"{prefect_settings().home} is damaged, move that away. `nnlm job` needs no server."
            )


def prefect_settings() -> "Settings":
    prepare_prefect()
    from prefect.settings import Settings

    return Settings()


def make_prefect_home() -> Path:
    """Only its owner may read it, since it holds users' text."""
    home = prefect_settings().home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def find_server() -> str | None:
    """The API of the server that Prefect is set to use, or else that of a running `nnlm ui`."""
    settings = prefect_settings()
    if url := settings.api.url:
        if fault := _fault(f"{url}/hello", ANSWER_SECONDS):
            raise TransientError(
                f"The Prefect server at PREFECT_API_URL cannot be used ({fault}). Start it, give "
                f"its password in {CLIENT_PASSWORD}, or unset PREFECT_API_URL to run without it."
            )
        return url
    with suppress(FileNotFoundError):
        url = (settings.home / ADDRESS_NAME).read_text()
        return None if _fault(f"{url}/hello", ANSWER_SECONDS) else url
    return None


def _fault(url: str, seconds: float) -> str | None:
    import httpx

    if url.startswith("https:"):  # Prefect's own client knows the keys and certificates.
        from prefect.client.orchestration import get_client

        failure = get_client(sync_client=True).api_healthcheck()
        return type(failure).__name__ if failure else None
    secret = prefect_settings().api.auth_string
    auth = httpx.BasicAuth(*secret.get_secret_value().partition(":")[::2]) if secret else None
    try:
        response = httpx.get(url, auth=auth, timeout=seconds)
    except httpx.HTTPError as error:
        return str(error) or type(error).__name__
    return None if response.is_success else f"{response.status_code} {response.reason_phrase}"


def use_server(api_url: str) -> None:
    """Point Prefect at it, in this process and in those that it starts."""
    from prefect.context import refresh_global_settings_context

    os.environ["PREFECT_API_URL"] = api_url
    refresh_global_settings_context()


@contextmanager
def temporary_server(log: Path) -> Iterator[Server]:
    """For one run. It writes to the database that `nnlm ui` shows."""
    os.environ[SERVER_PASSWORD] = os.environ[CLIENT_PASSWORD] = f"nnlm:{secrets.token_hex()}"
    with log.open("ab") as sink, _started(listen(LOOPBACK, 0), "temporary", sink) as server:
        yield server


@contextmanager
def ui_server(host: str, port: int) -> Iterator[Server]:
    """With the UI and the scheduler. While it runs, other commands find and use it."""
    settings = prefect_settings()
    password = settings.server.api.auth_string
    listener = listen(host, port, has_password=bool(password))
    if password:
        os.environ[CLIENT_PASSWORD] = password.get_secret_value()
    # By default Prefect writes into its own package, which may be read-only.
    os.environ.setdefault("PREFECT_SERVER_UI_STATIC_DIRECTORY", str(settings.home / "ui"))
    with _started(listener, "ui", None) as server:
        server.wait_until_ready()
        address = settings.home / ADDRESS_NAME
        address.write_text(server.api_url)
        try:
            yield server
        finally:
            address.unlink(missing_ok=True)


def listen(host: str, port: int, *, has_password: bool = True) -> socket.socket:
    try:
        address = socket.gethostbyname(host)
        if not has_password and not ipaddress.ip_address(address).is_loopback:
            raise NnlmError(
                f"Whoever reaches {host} could run code through this server. "
                f"Set {SERVER_PASSWORD}=USER:PASSWORD first."
            )
        return socket.create_server((address, port))
    except OSError as error:
        raise NnlmError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None


@contextmanager
def _started(listener: socket.socket, kind: str, sink: IO[bytes] | None) -> Iterator[Server]:
    make_prefect_home()
    with listener:
        url = url_of(listener)
        process = subprocess.Popen(
            # -P keeps a `flows` package in the working folder from standing in for ours.
            [sys.executable, "-P", "-m", "flows.server", str(listener.fileno()), kind],
            stdin=subprocess.PIPE,
            stdout=sink,
            stderr=sink,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # After Ctrl-C it has still to record how the run ended.
        )
    try:
        yield Server(url, process)
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=STOP_SECONDS)
        process.kill()
