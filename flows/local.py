"""`nnlm run`: the flow in this process, with Spark and Prefect's server starting side by side."""

import gc
import logging
from contextlib import ExitStack, closing

from flows.servers import find_server, temporary_server, use_server
from jobs.console import ConsoleWatcher
from jobs.pipeline import Outcome, Pipeline
from nnlm.settings import Settings

# These do not pass their records on to the root logger, which holds the run's log.
_SELF_WILLED_LOGGERS = ("prefect._internal", "uvicorn", "fastapi")


def run_flow(settings: Settings) -> Outcome:
    with ExitStack() as stack:
        pipeline = Pipeline(settings, stack.enter_context(closing(ConsoleWatcher())))
        stack.enter_context(pipeline.open())
        gc.disable()  # Importing Prefect is a third quicker without it.
        if api_url := find_server():
            server = None
        else:
            server = stack.enter_context(temporary_server(pipeline.log_file))
            api_url = server.api_url
        use_server(api_url)
        from flows.flow import build_opened, send_pending

        gc.freeze()
        gc.enable()
        _keep_prefect_off_the_terminal()
        if server:
            server.wait_until_ready()
        stack.callback(send_pending)
        stack.callback(pipeline.cluster.stop)
        return build_opened(pipeline)


def _keep_prefect_off_the_terminal() -> None:
    for name in _SELF_WILLED_LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [], True
    # Python prints a record that finds no handler, as after the run's log is closed.
    logging.root.addHandler(logging.NullHandler())
