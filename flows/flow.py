"""The Prefect flow: one task for each stage."""

import logging
from contextlib import closing

from flows.environment import prepare_prefect
from jobs.console import ConsoleWatcher
from jobs.pipeline import Outcome, Pipeline
from nnlm.settings import Settings

FLOW_NAME = "nnlm"


def run_flow(settings: Settings) -> Outcome:
    with closing(ConsoleWatcher()) as watcher:
        pipeline = Pipeline(settings, watcher)
        # Opened first, so that Spark starts while Prefect is imported and its server comes up.
        with pipeline.open():
            return _run_as_tasks(pipeline)


def _run_as_tasks(pipeline: Pipeline) -> Outcome:
    prepare_prefect()
    from prefect import flow, task
    from prefect.cache_policies import NO_CACHE

    for logger in (logging.root, logging.getLogger("prefect")):
        logger.handlers = [handler for handler in logger.handlers if handler.name != "console"]

    @flow(name=FLOW_NAME, flow_run_name=pipeline.id)
    def stages() -> Outcome:
        for stage in pipeline.stages:
            task(lambda: pipeline.ensure(stage), name=stage.name, cache_policy=NO_CACHE)()  # noqa: B023
        return task(pipeline.publish, name="publish", cache_policy=NO_CACHE)()

    return stages()
