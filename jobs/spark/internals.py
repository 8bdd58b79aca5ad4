"""All that uses PySpark's private parts. pyproject.toml caps its version for this file's sake."""

import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway

from jobs.spark.tasks import mend_pickling


def connect_to_submitted_jvm() -> None:
    """From then on, a new `SparkConf` holds what spark-submit was told."""
    SparkContext._ensure_initialized()


def launch_jvm(conf: SparkConf, variables: dict[str, str], log: IO[bytes]) -> None:
    """PySpark's own launch would let the JVM write to the terminal."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)  # It takes no environment but ours.
    try:
        gateway = launch_gateway(conf, {"stdout": log, "stderr": log})
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
    SparkContext._ensure_initialized(gateway=gateway)


def own_jvm() -> "subprocess.Popen[bytes] | None":
    return getattr(SparkContext._gateway, "proc", None)


def end_jvm() -> None:
    """PySpark would keep it, alive or not, for the next application."""
    gateway: Any = SparkContext._gateway
    gateway.close()
    gateway.proc.stdin.close()
    SparkContext._gateway = SparkContext._jvm = None


def start_context(conf: SparkConf, executors_python: str) -> SparkContext:
    mend_pickling()
    context: Any = SparkContext(conf=conf)
    context.pythonExec = executors_python
    # It would print a traceback if the JVM died, which the failing job reports better.
    context._accumulatorServer.handle_error = lambda *_: None
    return context


def stop_context(context: SparkContext) -> None:
    # The accumulators' server, which we never use, takes a second to notice that it is to stop.
    server = vars(context).pop("_accumulatorServer")
    if isinstance(server.server_address, str):
        Path(server.server_address).unlink(missing_ok=True)
    threading.Thread(target=server.shutdown, daemon=True).start()
    try:
        context.stop()
    except ConnectionError:  # The JVM has died. A second call clears Python's side.
        context.stop()


def is_alive(context: SparkContext) -> bool:
    with suppress(Exception):
        return not context._jsc.sc().isStopped()
    return False


def registered_slots(context: SparkContext) -> int:
    """`defaultParallelism` counts cores, whatever a task needs of them or of GPUs."""
    spark = context._jsc.sc()
    return spark.maxNumConcurrentTasks(spark.resourceProfileManager().defaultResourceProfile())
