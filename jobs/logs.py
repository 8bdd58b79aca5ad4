"""The run's log file, which takes all that would otherwise clutter the terminal."""

import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from nnlm.errors import NnlmError
from nnlm.store.location import Location
from nnlm.store.periodic import periodically

OWN_PACKAGES = ("nnlm", "jobs", "flows")
UPLOAD_SECONDS = 60


class LogFile(logging.FileHandler):
    """A full disk is reported once, by the stage that meets it, and not for each line.

    Prefect, on import, would replace a handler whose class had a private name.
    """

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


def _upload(path: Path, log: Location) -> None:
    with suppress(OSError):  # The run's own result, or its error, matters more.
        log.write_bytes(path.read_bytes())


@contextmanager
def run_log(log: Location) -> Iterator[Path]:
    """Gives a local file to append to. For an object store, it is uploaded now and then."""
    with ExitStack() as stack:
        if log.is_local:
            path = Path(log.path)
            path.parent.mkdir(exist_ok=True)
        else:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), log.name)
            stack.callback(_upload, path, log)
            stack.enter_context(periodically(partial(_upload, path, log), UPLOAD_SECONDS))
        handler = LogFile(path, encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        stack.callback(handler.close)
        logging.root.addHandler(handler)
        stack.callback(logging.root.removeHandler, handler)
        logging.captureWarnings(True)
        stack.callback(logging.captureWarnings, False)
        for package in OWN_PACKAGES:
            logging.getLogger(package).setLevel(logging.INFO)
        try:
            yield path
        except Exception as error:
            logging.getLogger(__name__).exception("The run failed")
            if isinstance(error, NnlmError | OSError):
                error.add_note(f"The log is {log}")
            raise
