"""The Prefect flow: a task for each stage, and one that publishes."""

import logging
import multiprocessing
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from prefect import State, Task, flow, get_client
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import Abort, CancelledRun, ObjectNotFound
from prefect.states import Cancelled, Completed, Failed, Pending

from flows.artifacts import show_outcome, show_stage
from flows.environment import FLOW_NAME
from flows.labels import run_tags, verdict_tags
from flows.prefect_internals import run_as
from flows.watcher import FlowWatcher, add_tags, this_run
from jobs.command import describe_error, end_with_parent
from jobs.console import ConsoleWatcher
from jobs.failures import explain_os_error, full_disk
from jobs.filter_job import FilterOutcome
from jobs.job import Job
from jobs.pipeline import Outcome, job_for
from jobs.stage import Stage
from nnlm.errors import NnlmError, TransientError
from nnlm.settings import Settings

RETRY_SECONDS = [10.0, 60.0, 300.0]
# Prefect's UI offers Cancel only for the runs of a deployment. No served one has spaces.
TERMINAL = "started in a terminal"
ABOUT_TERMINAL = (
    "The runs of `nnlm run` and `nnlm filter`, which can be cancelled here. Nothing serves this "
    "deployment, so **Run** and **Retry** start nothing: use the terminal, or `nnlm serve`."
)
TRY_AGAIN = "Mend the cause and choose Retry, or choose Copy to new run to change the settings."


@flow(name=FLOW_NAME, persist_result=False)
def build(
    paths: str = "",
    output: str = "",
    only: str = "",
    max_minutes: float = 0,
    changes: str = "",
    settings: dict[str, Any] = {},  # noqa: B006  With None allowed, the form hides it behind tabs.
) -> State:
    """Raw text to vocabulary, counts, language models and word vectors, or a filter.

    Args:
        paths: Other text to learn from: a file, folder or pattern on each line.
        output: Another folder or URI for the results, so that a trial does not become the latest.
        only: Build just these, such as arpa or svd, and what they need.
        max_minutes: A time budget for training. 0 leaves it as it is.
        changes: Any other settings, one on each line, such as ngram.order=4 or vocab.min_count=2.
            The command nnlm settings lists them.
        settings: What the fields above are applied to. A setting that is not here has its default.
    """
    if multiprocessing.parent_process():  # The runner of `nnlm serve`.
        end_with_parent()
    given = {"input.paths": _lines(paths), "output": output.strip(), "outputs": only.strip()}
    budget = [f"train.max_minutes={max_minutes}"] if max_minutes else []
    with ExitStack() as stack:
        console = stack.enter_context(closing(ConsoleWatcher()))

        def prepare() -> Job:
            chosen = Settings.overridden(settings, _lines(changes) + budget, **given)
            job = job_for(chosen, console)
            stack.enter_context(job.open())
            if this_run().auto_scheduled:  # Anyone else has seen the name, or chosen it.
                with get_client(sync_client=True) as client:
                    client.set_flow_run_name(this_run().id, job.id)
            else:
                add_tags([job.id])
            add_tags(run_tags(chosen, job.changes))
            return job

        opened = _task("prepare", "Check the input and take the output", prepare, RETRY_SECONDS)
        return _end_state(lambda: _run_stages(opened(), is_served=True), TRY_AGAIN)


def build_opened(job: Job) -> Outcome | FilterOutcome:
    """The same flow around a job that is open. Someone waits for it, so nothing is retried."""

    @flow(name=FLOW_NAME, persist_result=False)
    def build_now(settings: dict[str, Any]) -> State:
        return _end_state(partial(_run_stages, job, is_served=False))

    with get_client(sync_client=True) as client:
        flow_id = client.create_flow_from_name(FLOW_NAME)
        flow_run = client.create_flow_run_from_deployment(
            client.create_deployment(flow_id, TERMINAL, description=ABOUT_TERMINAL),
            parameters={"settings": job.settings.chosen()},
            state=Pending(),
            name=job.id,
            tags=run_tags(job.settings, job.changes),
        )
    try:
        return run_as(flow_run, build_now)
    except (CancelledRun, Abort, ObjectNotFound) as error:
        how = "cancelled" if isinstance(error, CancelledRun) else "deleted"
        raise NnlmError(f"The run was {how} in Prefect. The next run resumes.") from None


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _end_state(work: Callable[[], Outcome | FilterOutcome], *advice: str) -> State:
    """A failure that has its own message shows as that, and not as a traceback."""
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_drop_known_traceback)
    try:
        return Completed(data=work())
    except CancelledRun:
        return Cancelled()
    except (NnlmError, OSError) as error:
        return Failed(data=error, message=" ".join([describe_error(error), *advice]))


def _drop_known_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], NnlmError):
        record.exc_info = None
    return True


def _run_stages(job: Job, *, is_served: bool) -> Outcome | FilterOutcome:
    retry_seconds = RETRY_SECONDS if is_served else []
    with FlowWatcher(job.watcher, has_runner=is_served).attached() as watcher:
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


def _ensure(job: Job, stage: Stage) -> State:
    job.ensure(stage)
    show_stage(stage.name, job.records)
    return Completed(name="Completed" if stage.name in job.built else "Reused", data={stage.name})


def _publish(job: Job) -> Outcome | FilterOutcome:
    outcome = job.publish()
    show_outcome(outcome)
    add_tags(verdict_tags(outcome))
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
