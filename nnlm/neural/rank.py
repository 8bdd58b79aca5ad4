"""One training process: `python -m nnlm.neural.rank JOB.json`, alone or under a launcher.

It finds its place among the ranks in torchrun's environment variables. With `--supervised` it
reports to its parent as JSON lines on standard output, and dies when standard input closes.
"""

import argparse
import ctypes
import json
import logging
import os
import platform
import sys
import threading
import traceback
from typing import Any, NoReturn

from nnlm.errors import NnlmError
from nnlm.neural.job import Job
from nnlm.process.garbage import importing
from nnlm.process.progress import Progress, unwatched
from nnlm.store.location import Location


def run_rank(job_file: Location, progress: Progress = unwatched) -> None:
    # Imported late, so that a rank watches its parent during the second that torch takes to load.
    with importing():
        from nnlm.neural.process_group import join_process_group
        from nnlm.neural.training import train

    keep_freed_memory()
    job = Job.model_validate_json(job_file.read_bytes())
    train(job, join_process_group(job.train), progress)


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and each step would fault them in again."""
    trim_threshold, mmap_threshold = -1, -3
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(trim_threshold, 512 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def _tell(**event: Any) -> None:
    os.write(sys.stdout.fileno(), json.dumps(event).encode() + b"\n")


class _LogToParent(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(log=self.format(record))


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _run_supervised(job_file: Location) -> int:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    speaks = os.environ.get("LOCAL_RANK", "0") == "0"
    if speaks:
        logging.basicConfig(format="%(message)s", handlers=[_LogToParent()])

    def progress(step: str, done: float, total: float, unit: str) -> None:
        event = {"progress": [step, done, total, unit]} if speaks else {"alive": True}
        _tell(**event)

    try:
        run_rank(job_file, progress)
    except NnlmError as error:
        _tell(refusal=str(error))
    except Exception as error:
        summary = f"{type(error).__name__}: {error}"[:1000]
        rank = os.environ.get("RANK", "0")
        _tell(failure=f"Training rank {rank} failed: {summary}", trace=traceback.format_exc())
    else:
        return 0
    return 1


def _run_plainly(job_file: Location) -> int:
    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        run_rank(job_file)
    except NnlmError as error:
        logging.error("%s", error)
        return 1
    return 0


def main() -> NoReturn:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Location.parse)
    parser.add_argument("--supervised", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("nnlm").setLevel(logging.INFO)
    # No orderly shutdown: closing a process group can wait for ever on a rank that has failed.
    os._exit((_run_supervised if arguments.supervised else _run_plainly)(arguments.job))


if __name__ == "__main__":
    main()
