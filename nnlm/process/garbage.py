"""Keeps Python's garbage collector from visiting, again and again, objects that are to stay."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_frozen_modules = 0


def collect_seldom() -> None:
    """Libraries and lists of files make many such objects."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Python's last collections would take a second.


@contextmanager
def importing() -> Iterator[None]:
    """A large library loads a third to a half sooner with no collections."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def freeze_new_modules() -> None:
    global _frozen_modules
    if len(sys.modules) != _frozen_modules:
        _frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()
