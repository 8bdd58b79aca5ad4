"""A run as Prefect's UI shows it: its log, a bar for each stage, and a Cancel button that works."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from typing import NamedTuple, Self
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext, TaskRunContext
from prefect.exceptions import Abort, CancelledRun, ObjectNotFound, TerminationSignal
from prefect.logging.handlers import APILogHandler

from flows.artifacts import escape
from jobs.job import Watcher
from jobs.logs import OWN_PACKAGES
from nnlm.store.record import Record

REPORT_SECONDS = 2.0
LOG_LINE_SECONDS = 60

logger = logging.getLogger(__name__)


class _Bar(NamedTuple):
    percent: float
    text: str
    is_worth_showing: bool
    """False for a stage that was over before anybody could watch it."""


class FlowWatcher:
    """Passes all on to `inner` as well. A thread sends progress, so that no stage waits for it."""

    def __init__(self, inner: Watcher, *, has_runner: bool) -> None:
        self._inner, self._has_runner, self._flow_run = inner, has_runner, this_run()
        self._client = get_client(sync_client=True)
        self._stage, self._last_line = "", 0.0
        self._unsent: dict[UUID, _Bar] = {}
        self._bars: dict[UUID, UUID] = {}
        """The progress artifact of each task run."""
        self._stopped_by: BaseException | None = None

    @contextmanager
    def attached(self) -> Iterator[Self]:
        handler, ended = APILogHandler(), threading.Event()
        handler.addFilter(lambda _: FlowRunContext.get() is not None)
        for package in OWN_PACKAGES:
            logging.getLogger(package).addHandler(handler)
        reporter = threading.Thread(
            target=copy_context().run, args=(self._report, ended), daemon=True
        )
        reporter.start()
        try:
            yield self
            ended.set()
            reporter.join()
        except TerminationSignal:
            if not self._stopped_by:
                raise
            raise self._stopped_by from None
        finally:
            ended.set()
            for package in OWN_PACKAGES:
                logging.getLogger(package).removeHandler(handler)

    def reused(self, record: Record) -> None:
        self._inner.reused(record)

    def started(self, stage: str, reason: str) -> None:
        self._inner.started(stage, reason)
        self._stage, self._last_line = stage, time.monotonic()

    def progress(self, step: str, done: float, total: float, unit: str) -> None:
        self._inner.progress(step, done, total, unit)
        text = f"{step}, {done:,.0f} of {total:,.0f} {unit}"
        if task_run := _task_run_id():
            percent = 100 * min(done / (total or 1), 1)
            self._unsent[task_run] = _Bar(percent, f"{self._stage}: {text}", is_worth_showing=True)
        if time.monotonic() - self._last_line >= LOG_LINE_SECONDS:
            self._last_line = time.monotonic()
            logger.info("%s", text)

    def finished(self, record: Record) -> None:
        self._inner.finished(record)
        if task_run := _task_run_id():
            text = f"{record.stage}: done in {record.seconds:.1f} s"
            self._unsent[task_run] = _Bar(100, text, record.seconds >= REPORT_SECONDS)

    def _report(self, ended: threading.Event) -> None:
        is_last = False
        while not is_last:
            is_last = ended.wait(REPORT_SECONDS)
            try:
                if not is_last and (reason := self._reason_to_stop()):
                    self._stopped_by = reason
                    os.kill(os.getpid(), signal.SIGTERM)
                    return
                self._send_progress()
            except Exception as error:  # The work matters more than its display.
                logger.debug("Prefect's server did not answer: %s", error)

    def _reason_to_stop(self) -> BaseException | None:
        try:
            state = self._client.read_flow_run(self._flow_run.id).state
        except ObjectNotFound:
            return Abort("The run was deleted.")  # After this, Prefect tries to set no state.
        if self._has_runner or not state:  # A runner sees to Cancel itself.
            return None
        is_stopped = state.is_cancelling() or state.is_cancelled() or state.is_paused()
        return CancelledRun() if is_stopped else None

    def _send_progress(self) -> None:
        for task_run in list(self._unsent):
            bar = self._unsent.pop(task_run)
            shown = {"data": bar.percent, "description": escape(bar.text)}
            if task_run in self._bars:
                self._client.update_artifact(
                    self._bars[task_run], ArtifactUpdate.model_validate(shown)
                )
            elif bar.is_worth_showing:
                place = {"flow_run_id": self._flow_run.id, "task_run_id": task_run}
                artifact = ArtifactCreate.model_validate({"type": "progress", **place, **shown})
                self._bars[task_run] = self._client.create_artifact(artifact).id


def this_run() -> FlowRun:
    context = FlowRunContext.get()
    if not context or not context.flow_run:
        raise RuntimeError("No flow is running")
    return context.flow_run


def add_tags(tags: Sequence[str]) -> None:
    """In front, since a run's page shows only the first three."""
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(this_run().id)
        client.update_flow_run(run.id, tags=list(dict.fromkeys([*tags, *run.tags])))


def _task_run_id() -> UUID | None:
    context = TaskRunContext.get()
    return context.task_run.id if context else None
