"""Rewriting an object from time to time, since an object store has no locks and no appending."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def periodically(write: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `write` in the background while the block runs. The next turn makes up for a failure."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            with suppress(OSError):
                write()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
