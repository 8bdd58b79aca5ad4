"""Runs that were over before a server could have started. They wait in files for the next UI."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from logging import ERROR, INFO
from typing import Any

from flows.environment import FLOW_NAME
from flows.servers import make_prefect_home, prefect_settings, use_server
from nnlm.store.location import Location
from nnlm.store.names import unique_name

FOLDER_NAME = "nnlm-backlog"


@dataclass(frozen=True)
class ShortRun:
    name: str
    settings: dict[str, Any]
    tags: list[str]
    has_failed: bool
    message: str
    """Its error, or its summary."""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())

    def keep(self) -> None:
        file = make_prefect_home() / FOLDER_NAME / f"{unique_name(self.at)}.json"
        Location.parse(file).write_json(vars(self))

    def send(self, api_url: str) -> None:
        """Prefect dates a run by its arrival, so only the name and the log tell its time."""
        use_server(api_url)
        from prefect import Flow, State, get_client
        from prefect.client.schemas.actions import LogCreate
        from prefect.states import Completed, Failed

        message = self.message.encode(errors="replace").decode()
        end: State = Failed(message=message) if self.has_failed else Completed()
        level = ERROR if self.has_failed else INFO
        line = {"name": FLOW_NAME, "level": level, "message": message, "timestamp": self.at}
        with get_client(sync_client=True) as client:
            flow, parameters = Flow(lambda: None, name=FLOW_NAME), {"settings": self.settings}
            run = client.create_flow_run(flow, self.name, parameters, tags=self.tags)
            client.create_logs([LogCreate.model_validate(line | {"flow_run_id": run.id})])
            client.set_flow_run_state(run.id, end, force=True)


def send_backlog(api_url: str) -> None:
    for file in sorted(prefect_settings().home.glob(f"{FOLDER_NAME}/[0-9]*.json")):
        with suppress(FileNotFoundError):  # Another server has taken it.
            run = ShortRun(**json.loads(file.read_bytes()))
            file.unlink()
            run.send(api_url)
