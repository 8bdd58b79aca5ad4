"""Starting Spark: on loopback unless told otherwise, with its output in the run's log."""

import logging
import os
import re
import shlex
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jobs.spark.java import class_archive_options, explain_failed_start
from nnlm.errors import NnlmError
from nnlm.process.cores import usable_cores
from nnlm.settings.spark import SparkSettings
from nnlm.store.connections import ADDRESS_VARIABLES
from nnlm.store.location import Location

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
    "spark.shuffle.checksum.enabled": "false",  # It only explains a failure to decompress.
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
DYNAMIC_KEY = "spark.dynamicAllocation.enabled"
JAVA_OPTIONS_KEY = "spark.driver.defaultJavaOptions"
LONGEST_SOCKET_FOLDER = 60
# Beside its task's data, a Python worker holds copies on their way in and out, and its libraries.
PYTHON_MEMORY_FACTOR, PYTHON_LIBRARIES_MB = 2.5, 512
LOCAL_JAVA_OPTIONS = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"

logger = logging.getLogger(__name__)


def is_submitted() -> bool:
    """Whether spark-submit started this process, so that its JVM and settings are given."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def is_local(master: str) -> bool:
    """Whether tasks run in the driver's own JVM."""
    return master.partition("[")[0] == "local"


@contextmanager
def spark_application(settings: SparkSettings, log: Path) -> Iterator["SparkContext"]:
    """A JVM of our own ends with it, so that the next application can have a new one."""
    from pyspark import SparkConf

    from jobs.spark import internals

    # No task of ours uses pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    if is_submitted():
        internals.connect_to_submitted_jvm()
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
    with ExitStack() as stack:
        if not is_submitted():
            stack.enter_context(_own_jvm(conf, log))
        if not is_local(master):
            # Only the JVM has read spark-defaults.conf.
            given = dict(SparkConf().getAll()) | dict(conf.getAll())
            for key, value in executor_settings(settings, given).items():
                conf.set(key, value)
        context = internals.start_context(conf, python)
        stack.callback(internals.stop_context, context)
        yield context


@contextmanager
def _own_jvm(conf: "SparkConf", log: Path) -> Iterator[None]:
    """Its temporary files lie in folders that we remove, since a killed JVM cannot."""
    from pyspark.errors import PySparkRuntimeError

    from jobs.spark import internals

    if is_local(str(conf.get("spark.master"))) and not conf.contains(JAVA_OPTIONS_KEY):
        conf.set(JAVA_OPTIONS_KEY, f"{LOCAL_JAVA_OPTIONS} {class_archive_options(_rehearse)}")
    with ExitStack() as stack:
        roots = os.environ.get("SPARK_LOCAL_DIRS") or conf.get("spark.local.dir") or ""
        folders = [stack.enter_context(_temporary_folder(root)) for root in roots.split(",")]
        temporary = shlex.quote(f"-Djava.io.tmpdir={folders[0]}")
        variables = {"SPARK_SUBMIT_OPTS": f"{temporary} {os.environ.get('SPARK_SUBMIT_OPTS', '')}"}
        if roots:
            variables["SPARK_LOCAL_DIRS"] = ",".join(folders)
        if is_local(str(conf.get("spark.master"))):
            sockets = (
                folders[0] if len(os.fsencode(folders[0])) <= LONGEST_SOCKET_FOLDER else "/tmp"
            )
            conf.setIfMissing("spark.python.unix.domain.socket.dir", sockets)
        with log.open("a+b") as sink:
            start = sink.tell()
            try:
                internals.launch_jvm(conf, variables, sink)
            except PySparkRuntimeError:
                sink.seek(start)
                raise explain_failed_start("Spark", sink.read().decode(errors="replace")) from None
        stack.callback(internals.end_jvm)
        yield


def _temporary_folder(root: str) -> "tempfile.TemporaryDirectory[str]":
    if root:
        os.makedirs(root, exist_ok=True)
    return tempfile.TemporaryDirectory("", "nnlm-spark-", root or None, ignore_cleanup_errors=True)


def _rehearse(java_options: str) -> None:
    """Makes a JVM load the classes that a run needs, and waits for it to end."""
    from jobs.spark.internals import own_jvm

    settings = SparkSettings(conf={JAVA_OPTIONS_KEY: f"{LOCAL_JAVA_OPTIONS} {java_options}"})
    with spark_application(settings, Path(os.devnull)) as context:
        jvm = own_jvm()
        context.broadcast(None)
        context.parallelize([(0, b"")], 1).partitionBy(1, int).collect()
    if jvm:
        jvm.wait()


def _defaults(master: str) -> dict[str, str]:
    defaults = DEFAULTS | (LOOPBACK_DEFAULTS if _ON_THIS_MACHINE.fullmatch(master) else {})
    if is_local(master):
        if "SPARK_HOME" not in os.environ:  # Another Spark's workers need its zipped library.
            defaults["spark.python.daemon.module"] = "jobs.spark.worker_daemon"
        return defaults | {
            "spark.python.unix.domain.socket.enabled": "true",
            "spark.driver.memory": f"{768 + 128 * usable_cores()}m",
        }
    # Keys stay here: executors have their own, and Spark's settings travel in the clear.
    address = {name: os.environ[name] for name in ADDRESS_VARIABLES if name in os.environ}
    passed = {f"spark.executorEnv.{name}": value for name, value in address.items()}
    return defaults | CLUSTER_DEFAULTS | passed


def executor_settings(settings: SparkSettings, given: dict[str, str]) -> dict[str, str]:
    """What a cluster's own settings, `given`, need changed for our work."""
    changes = {}
    if not {"spark.executor.memoryOverhead", "spark.executor.pyspark.memory"} & given.keys():
        # YARN and Kubernetes kill an executor whose Python workers outgrow this allowance.
        worker = PYTHON_MEMORY_FACTOR * settings.task_memory_mb + PYTHON_LIBRARIES_MB
        changes["spark.executor.memoryOverhead"] = f"{int(worker * slots_per_executor(given))}m"
    if settings.training_ranks and is_dynamic(given) and DYNAMIC_KEY not in settings.conf:
        instances = given.get("spark.executor.instances", str(max(2, settings.training_ranks)))
        logger.info("Barrier tasks rule out dynamic allocation: asking for %s executors", instances)
        changes |= {DYNAMIC_KEY: "false", "spark.executor.instances": instances}
    return changes


def is_dynamic(conf: dict[str, str]) -> bool:
    return conf.get(DYNAMIC_KEY, "").lower() == "true"


def slots_per_executor(conf: dict[str, str]) -> int:
    cores, per_task = (
        float(conf.get(f"spark.{key}", 1)) for key in ("executor.cores", "task.cpus")
    )
    return max(1, int(cores // per_task))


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
