"""What an executor on another machine must have, checked before it runs a task."""

import os
from functools import cache
from importlib.metadata import version

from jobs.graph import STAGES
from nnlm.errors import NnlmError
from nnlm.store.layout import FORMAT_VERSION, MARKER_NAME
from nnlm.store.location import Location
from nnlm.store.names import fingerprint


@cache
def code_version() -> str:
    """Differs between two installations whose stages would give different results."""
    stages = {name: stage.version for name, stage in STAGES.items()}
    return f"{version('nnlm')}+{fingerprint([FORMAT_VERSION, stages])[:8]}"


def check_executor(driver_version: str, output: Location) -> None:
    require_version(driver_version)
    # It would otherwise write its share of each table to a disk that nobody else reads.
    require_visible(output / MARKER_NAME, output)


def require_version(driver_version: str) -> None:
    if code_version() != driver_version:
        raise NnlmError(
            f"The executor on {os.uname().nodename} has nnlm {code_version()}, and the driver "
            f"{driver_version}. Install the same on both, or run `nnlm pack` again."
        )


@cache
def require_visible(file: Location, standing_for: Location) -> None:
    if not file.exists():
        raise NnlmError(
            f"The executor on {os.uname().nodename} does not see {standing_for}. On a cluster, "
            "input and output must be in an object store, or on a disk that every machine mounts "
            "at the same path."
        )
