"""`nnlm run`: the flow in this process, with Spark and Prefect's server starting side by side."""

import time
from contextlib import ExitStack, closing, suppress

from flows.backlog import ShortRun
from flows.labels import run_tags, verdict_tags
from flows.prefect_internals import keep_prefect_off_the_terminal, send_queued_records
from flows.servers import find_server, temporary_server, use_server
from jobs.command import describe_error
from jobs.console import ConsoleWatcher
from jobs.filter_job import FilterOutcome
from jobs.job import Job, new_run_id
from jobs.pipeline import Outcome, job_for
from jobs.summary import summarize
from nnlm.errors import NnlmError
from nnlm.process.garbage import importing
from nnlm.settings import Settings

RECORD_SECONDS = 10


def run_flow(settings: Settings) -> Outcome | FilterOutcome:
    with ExitStack() as stack:
        try:
            job = job_for(settings, stack.enter_context(closing(ConsoleWatcher())))
            stack.enter_context(job.open())
        except (NnlmError, OSError) as error:
            _record_failure(settings, error)
            raise
        with importing():
            api_url, server = find_server(), None
        if not (api_url or job.has_work):
            return _without_server(job)
        with importing():
            if not api_url:
                server = stack.enter_context(temporary_server(job.log_file))
                api_url = server.api_url
            use_server(api_url)
            from flows.flow import build_opened

        keep_prefect_off_the_terminal()
        if server:
            server.wait_until_ready()
            stack.callback(_wait_until_recorded, job.id)
        stack.callback(job.cluster.stop)
        return build_opened(job)


def _without_server(job: Job[Outcome | FilterOutcome]) -> Outcome | FilterOutcome:
    outcome = job.finish()
    tags = verdict_tags(outcome) + run_tags(job.settings, job.changes)
    ShortRun(job.id, job.settings.chosen(), tags, False, summarize(outcome)).keep()
    return outcome


def _record_failure(settings: Settings, error: Exception) -> None:
    with suppress(Exception):  # The failure itself matters more.
        tags, message = ["could not start", *run_tags(settings, {})], describe_error(error)
        run = ShortRun(new_run_id(), settings.chosen(), tags, True, message)
        if api_url := find_server():
            run.send(api_url)
        else:
            run.keep()


def _wait_until_recorded(run_name: str) -> None:
    """Task states reach the database in the background, and a server that stops drops the rest."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterName

    deadline = time.monotonic() + RECORD_SECONDS
    this_run = FlowRunFilter(name=FlowRunFilterName(any_=[run_name]))
    with suppress(Exception), get_client(sync_client=True) as client:  # The work itself is safe.
        send_queued_records(RECORD_SECONDS)
        while time.monotonic() < deadline:
            for task in client.read_task_runs(flow_run_filter=this_run):
                is_last = task.name == "publish" or not (task.state and task.state.is_completed())
                if is_last and task.state and task.state.is_final():
                    return
            time.sleep(0.1)
