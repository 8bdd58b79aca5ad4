"""All that uses Prefect's private parts. pyproject.toml caps its version for this file's sake."""

import logging

# These do not pass their records on to the root logger, which holds the run's log.
_SELF_WILLED_LOGGERS = ("prefect._internal", "uvicorn", "fastapi")


def keep_server_offline() -> None:
    """Without an address to fetch these lists from, Prefect reads the copies that it ships."""
    from prefect.server.api import collections

    collections.KNOWN_VIEWS.update(dict.fromkeys(collections.KNOWN_VIEWS, ""))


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
