"""What a pipeline tells whoever shows it."""

from typing import Protocol

from nnlm.store.record import Record


class Watcher(Protocol):
    def reused(self, record: Record) -> None: ...

    def started(self, stage: str, reason: str) -> None: ...

    def progress(self, step: str, done: float, total: float, unit: str) -> None: ...

    def finished(self, record: Record) -> None: ...
