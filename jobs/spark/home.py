"""Which Spark runs: the one that SPARK_HOME names, or else the installed `pyspark`'s."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from nnlm.errors import NnlmError

# As in pyproject.toml.
OLDEST_SPARK, NEWEST_SPARK = (3, 5), (4, 3)
_WAY_OUT = "Name another, or unset it to use the Spark that comes with nnlm."

Version = tuple[int, ...]


def spark_home() -> Path:
    return Path(os.environ["SPARK_HOME"]) if "SPARK_HOME" in os.environ else _installed_home()


def spark_version() -> Version:
    version = _version_in(home := spark_home())
    if not version or not (home / "bin/spark-submit").exists():
        raise NnlmError(f"SPARK_HOME is '{home}', and there is no Spark in it. {_WAY_OUT}")
    if not OLDEST_SPARK <= version[:2] <= NEWEST_SPARK:
        raise NnlmError(
            f"SPARK_HOME is '{home}', which is Spark {dotted(version)}. nnlm runs on Spark "
            f"{dotted(OLDEST_SPARK)} to {dotted(NEWEST_SPARK)}. {_WAY_OUT}"
        )
    return version


def use_its_python_library() -> None:
    """A JVM understands only the `pyspark` of its own version, and each Spark carries that."""
    home, version = spark_home(), spark_version()
    if imported := sys.modules.get("pyspark"):
        if not imported.__version__.startswith(dotted(version)):
            raise NnlmError(
                f"SPARK_HOME is '{home}', which is Spark {dotted(version)}, but this program has "
                f"already imported pyspark {imported.__version__}. {_WAY_OUT}"
            )
    elif version != _version_in(_installed_home()):
        sys.path[:0] = map(str, home.glob("python/lib/*.zip"))


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def _installed_home() -> Path:
    spec = find_spec("pyspark")
    return Path(spec.origin).parent if spec and spec.origin else Path()


def _version_in(home: Path) -> Version:
    jars = " ".join(jar.name for jar in home.glob("jars/spark-core_*.jar"))
    found = re.search(r"-(\d+)\.(\d+)\.(\d+)", jars)
    return tuple(map(int, found.groups())) if found else ()
