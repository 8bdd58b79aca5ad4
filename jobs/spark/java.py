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

from nnlm.errors import NnlmError
from nnlm.store.cache import cached_file
from nnlm.store.names import fingerprint

OLDEST_JAVA = 17
_WAY_OUT = f"Install Java {OLDEST_JAVA} or later (`make setup` does), or set JAVA_HOME to one."

log = logging.getLogger(__name__)


def _find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    if java := shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        return java
    where = f"in JAVA_HOME ({home})" if home else "on the PATH"
    raise NnlmError(f"Spark needs Java, and there is none {where}. {_WAY_OUT}")


def check_java() -> str:
    """Says which Java Spark will use."""
    java = _find_java()
    said = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if not version or int(version[1]) < OLDEST_JAVA:
        found = f"Java {version[1]}" if version else "not a working Java"
        raise NnlmError(f"{java} is {found}. {_WAY_OUT}")
    return f"Java {version[1]} at {java}"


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
    import pyspark

    spark = os.environ.get("SPARK_HOME") or pyspark.__path__[0]
    places = [Path(place).resolve() for place in (_find_java(), spark)]
    class_path = {k: v for k, v in os.environ.items() if k.endswith(("_CONF_DIR", "_CLASSPATH"))}
    return fingerprint([[(str(place), place.stat().st_mtime_ns) for place in places], class_path])
