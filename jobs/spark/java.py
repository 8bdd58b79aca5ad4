"""The Java that Spark runs on, and the archive of classes that lets it start sooner."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from jobs.failures import low_limits
from jobs.spark.home import dotted, spark_home, spark_version
from nnlm.errors import NnlmError, TransientError
from nnlm.store.cache import cached_file
from nnlm.store.names import fingerprint

_WAY_OUT = "Install Java 17 or later (`make setup` does), or set JAVA_HOME to one."
# Stack frames, notices, and our own lines in the same log.
_NOT_A_CAUSE = re.compile(r"$|\s|WARNING|SLF4J|Picked up|\d{4}-\d\d-\d\d")

log = logging.getLogger(__name__)


def _find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    if java := shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        return java
    where = f"in JAVA_HOME ({home})" if home else "on the PATH"
    raise NnlmError(f"Spark needs Java, and there is none {where}. {_WAY_OUT}")


def check_java() -> str:
    """Says which Java and which Spark will run."""
    java, spark = _find_java(), spark_version()
    # With its default heap, a quarter of the memory, it might fail where Spark would not.
    command = [java, "-Xmx64m", "-version"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if not (version := re.search(r'version "(?:1\.)?(\d+)', done.stderr)):
        raise explain_failed_start(java, done.stdout + done.stderr)
    if int(version[1]) < (17 if spark[0] >= 4 else 8):
        raise NnlmError(
            f"{java} is Java {version[1]}, too old for Spark {dotted(spark)}. {_WAY_OUT}"
        )
    return f"Java {version[1]} at {java}, Spark {dotted(spark)} in {spark_home()}"


def explain_failed_start(subject: str, output: str) -> NnlmError:
    """One that ends without a word was probably killed, and may start the next time."""
    said = " ".join([line for line in output.splitlines() if not _NOT_A_CAUSE.match(line)][:3])
    message = f"{subject} did not start." + f" It said: {said[:400]}" * bool(said)
    return (NnlmError if said or low_limits() else TransientError)(message + low_limits())


def class_archive_options(rehearse: Callable[[str], None]) -> str:
    """Options with which the JVM maps Spark's classes, already parsed and verified.

    To make the archive, `rehearse` runs Spark with the options that it is given, to the JVM's end.
    """

    def make(archive: Path) -> None:
        log.info("Archiving Spark's classes, once for this Java, so that it starts sooner")
        # A JVM that outlives an interrupted run must find no folder to write to.
        with tempfile.TemporaryDirectory() as folder:
            try:
                rehearse(shlex.quote(f"-XX:ArchiveClassesAtExit={folder}/classes"))
                shutil.move(f"{folder}/classes", archive)
            except Exception as error:  # Not every Java can. An empty file spares a second try.
                log.info("Spark will start without the archive: %s", error)
                archive.write_bytes(b"")

    archive = cached_file("classes", _installation(), make)
    if not archive.stat().st_size:
        return ""
    return shlex.join([f"-XX:SharedArchiveFile={archive}", "-XX:+VerifySharedSpaces"])


def _installation() -> str:
    """Java ignores an archive that another Java made, or one made from other jars."""
    places = [Path(place).resolve() for place in (_find_java(), spark_home())]
    class_path = {k: v for k, v in os.environ.items() if k.endswith(("_CONF_DIR", "_CLASSPATH"))}
    dated = [(str(place), place.stat().st_mtime_ns) for place in places]
    return fingerprint([dated, class_path, low_limits()])  # Under those, none can be made.
