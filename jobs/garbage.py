"""Keeps Python's garbage collector from visiting, again and again, objects that are to stay."""

import gc
import sys

_frozen_modules = 0


def collect_seldom() -> None:
    """Libraries and lists of files make many such objects."""
    gc.set_threshold(100_000)


def freeze_new_modules() -> None:
    global _frozen_modules
    if len(sys.modules) != _frozen_modules:
        _frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()
