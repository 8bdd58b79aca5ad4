"""Turns what Spark reports of a failure into one message, and says whether it may pass."""

import errno
import json
import os
import re
import signal
import sys

from nnlm.errors import NnlmError, TransientError, error_class

# Spark hands the driver nothing of a Python error but its traceback, as text.
_MESSAGE = re.compile(r"nnlm-(\w+):(\".*\")")
_PYTHON_ERROR = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_NO_PYTHON = re.compile(
    r"No module named '\w+'|Cannot run program \"[^\"]*python[^\"]*\"|PYTHON_VERSION_MISMATCH"
)
_LASTING_OS_ERRORS = ("ACCESS_DENIED", "NO_SUCH_BUCKET", "[errno 13]", "[errno 30]")
# Each limit, the unit in which `ulimit` gives it, and the least with which Spark is sure to start.
_LIMITS = (
    ("open files", "-n", "RLIMIT_NOFILE", 1, 1024),
    ("virtual memory", "-v", "RLIMIT_AS", 1024, 8_000_000),
    ("processes", "-u", "RLIMIT_NPROC", 1, 512),
)
_EXHAUSTED = re.compile(
    r"Too many open files|Cannot allocate memory|can't allocate memory|MemoryError|bad_alloc"
    r"|failed to map segment|can't start new thread|unable to create native thread"
)
_KNOWN_FAILURES = {
    "SPARK-24819": (
        TransientError,
        "The cluster has fewer free task slots than spark.training_ranks, and all ranks must run "
        "at once. Lower it, or add executors.",
    ),
    "SPARK-24942": (
        NnlmError,
        "Spark cannot run spark.training_ranks under dynamic allocation. Take "
        "spark.dynamicAllocation.enabled out of spark.conf, or set spark.training_ranks=0.",
    ),
    r"exceeding (physical |virtual )?memory limits|OOMKilled": (
        NnlmError,
        "The cluster killed an executor for using more memory than it asked for. Raise "
        "spark.executor.memoryOverhead in spark.conf, or lower spark.task_memory_mb.",
    ),
    # A master of another version cannot read the driver's messages, and does not answer them.
    "All masters are unresponsive": (
        TransientError,
        "Spark's master does not answer. See that spark.master names it, that it is up, and that "
        "it has the version that `nnlm check` shows. SPARK_HOME can name the cluster's own Spark.",
    ),
}


def as_text(error: NnlmError) -> str:
    """The form in which a task's own message gets through Spark."""
    return f"nnlm-{type(error).__name__}:{json.dumps(str(error))}"


def describe_end(status: int) -> str:
    """How a process ended, as the rest of a sentence about it."""
    if status >= 0:
        return f"ended with status {status}."
    hint = " The system may have run out of memory." * (status == -signal.SIGKILL)
    return f"was killed by {signal.Signals(-status).name}.{hint}"


def full_disk(report: str) -> NnlmError | None:
    if not any(os.strerror(code) in report for code in (errno.ENOSPC, errno.EDQUOT)):
        return None
    return NnlmError(
        "The disk is full. Free some space for the output (`nnlm clean` may help) or for Spark's "
        "temporary files (spark.local.dir), and run again: finished stages are kept."
    )


def low_limits() -> str:
    """A line for each limit of this process that is too low."""
    if sys.platform == "win32":
        return ""
    import resource

    advice = ""
    for name, option, kind, unit, enough in _LIMITS:
        soft, hard = resource.getrlimit(getattr(resource, kind))
        limit = hard if option == "-n" else soft  # Java raises that one itself.
        if 0 <= limit < enough * unit:
            advice += f"\nThe limit on {name} (ulimit {option}) is {limit // unit}. "
            advice += f"Raise it to {enough} or more."
    return advice


def limit_reached(report: str) -> NnlmError | None:
    """Under a low limit, whichever library comes next fails, with an error of its own kind."""
    if (sign := _EXHAUSTED.search(report)) and (advice := low_limits()):
        return NnlmError(f"A limit of this shell was reached ({sign[0]}).{advice}")
    return None


def explain_os_error(error: OSError | str, context: str = "") -> NnlmError:
    text = str(error)
    is_lasting = isinstance(error, PermissionError) or any(map(text.count, _LASTING_OS_ERRORS))
    kind = NnlmError if is_lasting else TransientError
    return full_disk(text) or limit_reached(text) or kind(context + text)


def explain_failure(report: str, step: str) -> NnlmError:
    if error := full_disk(report) or limit_reached(report):
        return error
    if message := _MESSAGE.search(report):
        return error_class(message[1])(json.loads(message[2]))
    if missing := _NO_PYTHON.search(report):
        return NnlmError(
            f"The executors' Python cannot run nnlm ({missing[0]}). Name one that can in "
            "PYSPARK_PYTHON, or make an archive with `nnlm pack` and set spark.environment to it."
        )
    for sign, (kind, advice) in _KNOWN_FAILURES.items():
        if re.search(sign, report):
            return kind(advice)
    if "Traceback (most recent call last)" in report and (errors := _PYTHON_ERROR.findall(report)):
        context = f"A Spark task failed ({step}): "
        if errors[-1].startswith("OSError"):
            return explain_os_error(errors[-1], context)
        return NnlmError(context + errors[-1])
    cause = next((line for line in report.splitlines() if "Exception" in line), report)
    return TransientError(f"Spark failed ({step}): {cause.strip(': ')[:400]}")
