"""The Prefect flow: a task for each stage, and one that publishes."""

import multiprocessing
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any
from uuid import UUID

from prefect import State, Task, flow, get_client
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import CancelledRun
from prefect.runtime import flow_run
from prefect.states import Cancelled

from flows.artifacts import show_outcome, show_stage
from flows.watcher import FlowWatcher
from jobs.command import end_with_parent
from jobs.console import ConsoleWatcher
from jobs.failures import explain_os_error, full_disk
from jobs.filter_job import FilterOutcome
from jobs.job import Job
from jobs.pipeline import Outcome, job_for
from jobs.stage import Stage
from nnlm.errors import NnlmError, TransientError
from nnlm.settings import Settings

FLOW_NAME = "nnlm"
RETRY_SECONDS = [10.0, 60.0, 300.0]


@flow(name=FLOW_NAME, persist_result=False)
def build(settings: Settings) -> None:
    """Raw text to vocabulary, counts, language models and word vectors, or a filter."""
    if multiprocessing.parent_process():  # The runner of `nnlm serve`.
        end_with_parent()
    with ExitStack() as stack:
        console = stack.enter_context(closing(ConsoleWatcher()))

        def prepare() -> Job:
            job = job_for(settings, console)
            stack.enter_context(job.open())
            with get_client(sync_client=True) as client:
                client.set_flow_run_name(UUID(flow_run.id), job.id)
            return job

        opened = _task("prepare", "Check the input and take the output", prepare, RETRY_SECONDS)
        _run_stages(opened(), RETRY_SECONDS)


def build_opened(job: Job) -> Outcome | FilterOutcome:
    """The same flow around a job that is open. Someone waits for it, so nothing is retried."""

    @flow(name=FLOW_NAME, flow_run_name=job.id, persist_result=False)
    def build_now(settings: Settings) -> Any:
        try:
            return _run_stages(job, [])
        except CancelledRun:
            return Cancelled()

    try:
        return build_now(job.settings)
    except CancelledRun:
        raise NnlmError("The run was cancelled in Prefect. The next run resumes.") from None


def _run_stages(job: Job, retry_seconds: list[float]) -> Outcome | FilterOutcome:
    with FlowWatcher(job.watcher).attached() as watcher:
        job.watcher = watcher
        # Prefect draws an edge from a task to each that waits for the very object it returned.
        done: dict[str, Any] = {}
        for stage in job.stages:
            ensure = _task(stage.name, stage.summary, partial(_ensure, job, stage), retry_seconds)
            inputs = stage.inputs(job.settings, list(done))
            done[stage.name] = ensure(wait_for=[done[name] for name in inputs])
        summary = "Put the result in place, if the gate lets it pass"
        publish = _task("publish", summary, partial(_publish, job), retry_seconds)
        return publish(wait_for=list(done.values()))


def _ensure(job: Job, stage: Stage) -> set[str]:
    job.ensure(stage)
    if stage.name in job.built:
        show_stage(stage.name, job.records)
    return {stage.name}


def _publish(job: Job) -> Outcome | FilterOutcome:
    outcome = job.publish()
    show_outcome(outcome)
    return outcome


def _task(name: str, summary: str, work: Callable[[], Any], retry_seconds: list[float]) -> Task:
    return Task(
        lambda: work(),
        name=name,
        task_run_name=name,
        description=summary,
        # The store decides what is reused. Prefect's cache is blind to the content of files.
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(retry_seconds),
        retry_delay_seconds=retry_seconds or None,
        retry_condition_fn=_may_pass,
    )


def _may_pass(task: Any, task_run: Any, state: State) -> bool:
    error = explain_os_error(state.data) if isinstance(state.data, OSError) else state.data
    return isinstance(error, TransientError) and not full_disk(str(error))
