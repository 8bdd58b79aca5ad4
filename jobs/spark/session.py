"""Starting Spark: on loopback unless told otherwise, with its output in the run's log."""

import os
import re
import sys
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jobs.spark.java import class_archive_options
from nnlm.errors import NnlmError
from nnlm.settings.spark import SparkSettings
from nnlm.store.location import S3_ADDRESS_VARIABLES, Location

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext

LOCAL_MASTER = "local[*,2]"  # Every core, and a second try for a failed task.
_ON_THIS_MACHINE = re.compile(r"local.*|spark://(localhost|127\.0\.0\.1):\d+")
ENVIRONMENT_FOLDER = "environment"

# Tasks pass few, large, already packed blocks, so the JVM has only to move bytes.
DEFAULTS = {
    "spark.app.name": "nnlm",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryoserializer.buffer.max": "1g",
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.buffer.size": "1048576",
    "spark.driver.maxResultSize": "4g",
    "spark.python.worker.faulthandler.enabled": "true",
    # A `jobs` package in the working folder must not stand in for ours.
    "spark.executorEnv.PYTHONSAFEPATH": "1",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    # Kernels fill fresh arrays all the time, and small pages would spend that time on faults.
    "spark.executorEnv.GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
CLUSTER_DEFAULTS = {
    # Spark would wait ten minutes before saying that the ranks cannot all run at once.
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "3s",
}
LOOPBACK_DEFAULTS = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
LOCAL_DEFAULTS = {
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",  # A socket's path may not be long.
    "spark.python.daemon.module": "jobs.spark.worker_daemon",
    "spark.driver.memory": f"{768 + 128 * (os.cpu_count() or 1)}m",
}
JAVA_OPTIONS_KEY = "spark.driver.defaultJavaOptions"
LOCAL_JAVA_OPTIONS = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"


def is_submitted() -> bool:
    """Whether spark-submit started this process, so that its JVM and settings are given."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def is_local(master: str) -> bool:
    """Whether tasks run in the driver's own JVM."""
    return master.partition("[")[0] == "local"


def start_spark(settings: SparkSettings, log: Path) -> "SparkContext":
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    # No task of ours uses pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    if is_submitted():
        SparkContext._ensure_initialized()
    conf = SparkConf()
    for key, value in settings.conf.items():
        conf.set(key, str(value).lower() if isinstance(value, bool) else str(value))
    master = settings.master or conf.get("spark.master") or LOCAL_MASTER
    conf.setMaster(master)
    for key, value in _defaults(master).items():
        conf.setIfMissing(key, value)
    if _ON_THIS_MACHINE.fullmatch(master):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    python = sys.executable if is_local(master) else _executors_python(settings, conf)
    gateway = SparkContext._gateway
    if gateway is None:
        if is_local(master) and not conf.contains(JAVA_OPTIONS_KEY):
            conf.set(JAVA_OPTIONS_KEY, f"{LOCAL_JAVA_OPTIONS} {class_archive_options(_rehearse)}")
        with log.open("ab") as sink:
            gateway = launch_gateway(conf, {"stdout": sink, "stderr": sink})
    context = SparkContext(conf=conf, gateway=gateway)
    context.pythonExec = python
    return context


def _rehearse(java_options: str) -> None:
    """Makes a JVM load the classes that a run needs, and waits for it to end."""
    settings = SparkSettings(conf={JAVA_OPTIONS_KEY: f"{LOCAL_JAVA_OPTIONS} {java_options}"})
    context: Any = start_spark(settings, Path(os.devnull))
    jvm = context._gateway.proc
    try:
        context.broadcast(None)
        context.parallelize([(0, b"")], 1).partitionBy(1, int).collect()
    finally:
        stop_spark(context)
    jvm.wait()


def _defaults(master: str) -> dict[str, str]:
    defaults = DEFAULTS | (LOOPBACK_DEFAULTS if _ON_THIS_MACHINE.fullmatch(master) else {})
    if is_local(master):
        return defaults | LOCAL_DEFAULTS
    # Keys stay here: executors have their own, and Spark's settings travel in the clear.
    address = {name: os.environ[name] for name in S3_ADDRESS_VARIABLES if name in os.environ}
    passed = {f"spark.executorEnv.{name}": value for name, value in address.items()}
    return defaults | CLUSTER_DEFAULTS | passed


def _executors_python(settings: SparkSettings, conf: "SparkConf") -> str:
    """Adds the packed environment to `conf`, if there is one."""
    if not settings.environment:
        return conf.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON", sys.executable)
    archive = Location.parse(settings.environment)
    if not archive.is_local or not archive.exists():
        raise NnlmError(
            f"spark.environment: {archive} is not a file on this machine. `nnlm pack` makes one."
        )
    entry = f"{Path(archive.path).as_uri()}#{ENVIRONMENT_FOLDER}"
    conf.set("spark.archives", ",".join(filter(None, [conf.get("spark.archives"), entry])))
    return f"./{ENVIRONMENT_FOLDER}/bin/python"


def stop_spark(context: "SparkContext") -> None:
    """Also ends a JVM of our own, so that the next application can have a new one."""
    from pyspark import SparkContext

    gateway = context._gateway
    _abandon_accumulators(context)
    try:
        context.stop()
    except ConnectionError:  # The JVM has died. A second call clears Python's side.
        context.stop()
    if gateway and gateway.proc:
        gateway.close()
        gateway.proc.stdin.close()
        SparkContext._gateway = SparkContext._jvm = None


def _abandon_accumulators(context: "SparkContext") -> None:
    """Their server, which we never use, takes a second to notice that it is to stop."""
    server: Any = vars(context).pop("_accumulatorServer", None)
    if server:
        server.handle_error = lambda *_: None  # It would report that the JVM has gone.
        if isinstance(server.server_address, str):
            Path(server.server_address).unlink(missing_ok=True)
        threading.Thread(target=server.shutdown, daemon=True).start()
