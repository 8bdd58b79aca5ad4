"""The run's log file, which takes all that would otherwise clutter the terminal."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nnlm.errors import NnlmError
from nnlm.store.location import Location

OWN_PACKAGES = ("nnlm", "jobs", "flows")


@contextmanager
def run_log(log: Location) -> Iterator[Path]:
    """Gives a local file to append to. For an object store, it is uploaded at the end."""
    with ExitStack() as stack:
        if log.is_local:
            path = Path(log.path)
            path.parent.mkdir(exist_ok=True)
        else:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), log.name)
            stack.callback(lambda: log.write_bytes(path.read_bytes()))
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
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
            if isinstance(error, NnlmError):
                error.add_note(f"The log is {log}")
            raise
