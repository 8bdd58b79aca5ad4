"""Runs that were over before a server could have started. They wait in files for the next UI."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from logging import ERROR, INFO
from pathlib import Path
from typing import Any

from flows.environment import FLOW_NAME
from flows.servers import prefect_home, use_server
from nnlm.store.location import Location
from nnlm.store.names import unique_name


@dataclass(frozen=True)
class ShortRun:
    name: str
    settings: dict[str, Any]
    tags: list[str]
    has_failed: bool
    message: str
    """Its error, or its summary."""

    def keep(self) -> None:
        file = _folder() / f"{unique_name('run')}.json"
        Location.parse(file).write_json(vars(self) | {"at": datetime.now(UTC).isoformat()})

    def send(self, at: datetime) -> None:
        from prefect import Flow, State, get_client
        from prefect.client.schemas.actions import LogCreate
        from prefect.states import Completed, Failed, Scheduled

        message = self.message.encode(errors="replace").decode()
        end: State = Failed(message=message) if self.has_failed else Completed()
        with get_client(sync_client=True) as client:
            run = client.create_flow_run(
                Flow(lambda: None, name=FLOW_NAME),
                name=self.name,
                parameters={"settings": self.settings},
                tags=self.tags,
                state=Scheduled(scheduled_time=at),  # No other state takes a time in the past.
            )
            level = ERROR if self.has_failed else INFO
            line = {"name": FLOW_NAME, "level": level, "message": message, "timestamp": at}
            client.create_logs([LogCreate.model_validate(line | {"flow_run_id": run.id})])
            client.set_flow_run_state(run.id, end, force=True)


def send_backlog(api_url: str) -> None:
    for file in _folder().glob("run-*.json"):
        use_server(api_url)
        with suppress(FileNotFoundError):  # Another server has taken it.
            kept = json.loads(file.read_bytes())
            file.unlink()
            at = datetime.fromisoformat(kept.pop("at"))
            ShortRun(**kept).send(at)


def _folder() -> Path:
    return prefect_home() / "nnlm-backlog"
