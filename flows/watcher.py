"""A run as Prefect's UI shows it: its log, a bar for each stage, and a Cancel button that works."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import NamedTuple, Self, cast
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.context import FlowRunContext, TaskRunContext
from prefect.exceptions import CancelledRun, TerminationSignal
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

    def __init__(self, inner: Watcher) -> None:
        context = FlowRunContext.get()
        if not context or not context.flow_run:
            raise RuntimeError("There is no flow run to watch")
        self._inner, self._flow_run = inner, context.flow_run
        self._client = cast(SyncPrefectClient, context.client)
        self._stage, self._last_line = "", 0.0
        self._unsent: dict[UUID, _Bar] = {}
        self._bars: dict[UUID, UUID] = {}
        """The progress artifact of each task run."""
        self._is_cancelled = False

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
            if not self._is_cancelled:
                raise
            raise CancelledRun from None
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
                self._send_progress()
                if not is_last and self._is_asked_to_stop():
                    self._is_cancelled = True
                    os.kill(os.getpid(), signal.SIGTERM)
                    return
            except Exception as error:  # The work matters more than its display.
                logger.debug("Prefect's server did not answer: %s", error)

    def _is_asked_to_stop(self) -> bool:
        if self._flow_run.deployment_id:  # Its runner sees to that.
            return False
        state = self._client.read_flow_run(self._flow_run.id).state
        return bool(state and (state.is_cancelling() or state.is_cancelled()))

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


def _task_run_id() -> UUID | None:
    context = TaskRunContext.get()
    return context.task_run.id if context else None
