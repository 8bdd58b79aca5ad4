"""All that uses Prefect's private parts. pyproject.toml caps its version for this file's sake."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefect import Flow
    from prefect.client.schemas.objects import FlowRun

# These do not pass their records on to the root logger, which holds the run's log.
_SELF_WILLED_LOGGERS = ("prefect._internal", "uvicorn", "fastapi")
# The UI fetches artifacts anew only when its window comes back into view, so this says it has.
_REFRESH = """<script>setInterval(() => {
  if (/\\/(flow-run|task-run|artifact)\\//.test(location.pathname))
    dispatchEvent(new Event("visibilitychange"));
}, 5000)</script>"""


def keep_server_offline() -> None:
    """Without an address to fetch these lists from, Prefect reads the copies that it ships."""
    from prefect.server.api import collections

    collections.KNOWN_VIEWS.update(dict.fromkeys(collections.KNOWN_VIEWS, ""))


def keep_pages_fresh() -> None:
    """Call once the server has made its copy of the UI."""
    from prefect.settings import get_current_settings

    folder = get_current_settings().server.ui.static_directory
    for page in Path(str(folder)).glob("v2/index.html"):
        if _REFRESH not in (html := page.read_text("utf-8")):
            page.write_text(html.replace("</body>", f"{_REFRESH}</body>"), "utf-8")


def run_as(flow_run: "FlowRun", flow: "Flow") -> Any:
    """Run a flow in this process, as a flow run that exists already."""
    from prefect.flow_engine import run_flow

    # For a deployment's run, the engine would first open a WebSocket to hear of Pause.
    return run_flow(flow, flow_run=flow_run.model_copy(update={"deployment_id": None}))


def send_queued_records(seconds: float) -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=seconds)


def keep_prefect_off_the_terminal() -> None:
    for name in _SELF_WILLED_LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [], True
    # Python prints a record that finds no handler, as after the run's log is closed.
    logging.root.addHandler(logging.NullHandler())
