"""Prefect's settings, which it reads from the environment when it is first imported."""

import os
import socket

FLOW_NAME = "nnlm"
LOOPBACK = "127.0.0.1"
UI_PORT = 4200
# The server's password, and the same as clients give it.
SERVER_PASSWORD, CLIENT_PASSWORD = "PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()
    return f"http://{LOOPBACK if host == '0.0.0.0' else host}:{port}"


def prepare_prefect() -> None:
    """Call before importing Prefect. What the user has set stays."""
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
    # A proxy cannot reach a server on this machine.
    direct = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",")
    if not {LOOPBACK, "*"} & set(direct):
        os.environ["no_proxy"] = ",".join(filter(None, [*direct, LOOPBACK]))
