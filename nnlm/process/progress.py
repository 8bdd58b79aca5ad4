"""How long work tells whoever is watching how far it has come."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, step: str, done: float, total: float, unit: str) -> None:
        """Report that `done` of `total` units of `step` are finished."""


def unwatched(step: str, done: float, total: float, unit: str) -> None:
    """The `Progress` of work that nobody watches."""
