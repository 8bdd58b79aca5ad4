"""What local Spark starts in place of `pyspark.daemon`, which it then runs.

Spark puts a zipped pyspark first on the path, and compiling that at every start takes 0.6 s.
"""

import os
import sys
from collections.abc import Callable
from functools import partial

from nnlm.process.garbage import collect_seldom


def _until_dismissed(work: Callable[..., int], *arguments: object) -> int:
    """Spark hangs up on a worker that has been idle for a minute, which needs no traceback."""
    try:
        return work(*arguments)
    except BrokenPipeError:
        os._exit(0)  # Its output would fail once more on being closed.


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", ".jar"))]
    collect_seldom()
    from pyspark import daemon

    daemon.worker = partial(_until_dismissed, daemon.worker)
    daemon.manager()
