"""Starting Spark: on loopback unless told otherwise, with its output in the run's log."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from nnlm.errors import NnlmError
from nnlm.settings import SparkSettings

if TYPE_CHECKING:
    from pyspark import SparkContext

OLDEST_JAVA = 17
LOCAL_MASTER = "local[*,2]"  # Every core, and a second try for a failed task.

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
LOCAL_DEFAULTS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",  # A socket's path may not be long.
    "spark.python.daemon.module": "jobs.worker_daemon",
    "spark.driver.memory": f"{768 + 128 * (os.cpu_count() or 1)}m",
    "spark.driver.defaultJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
}


def is_submitted() -> bool:
    """Whether spark-submit started this process, so that its JVM and settings are given."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(os.path.join(home, "bin", "java") if home else "java")
    way_out = f"Install Java {OLDEST_JAVA} or later (`make setup` does), or set JAVA_HOME to one."
    if not java:
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise NnlmError(f"Spark needs Java, and there is none {where}. {way_out}")
    said = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if not version or int(version[1]) < OLDEST_JAVA:
        found = f"Java {version[1]}" if version else "not a working Java"
        raise NnlmError(f"{java} is {found}. {way_out}")


def start_spark(settings: SparkSettings, log: Path) -> "SparkContext":
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    wanted = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in settings.conf.items()
    }
    if settings.master:
        wanted["spark.master"] = settings.master
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    defaults = dict(DEFAULTS)
    if is_submitted():
        SparkContext._ensure_initialized()
    elif wanted.setdefault("spark.master", LOCAL_MASTER).startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        defaults |= LOCAL_DEFAULTS
    conf = SparkConf().setAll(list(wanted.items()))
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    if SparkContext._gateway is not None:
        return SparkContext(conf=conf)
    with log.open("ab") as sink:
        gateway = launch_gateway(conf, {"stdout": sink, "stderr": sink})
    return SparkContext(conf=conf, gateway=gateway)
