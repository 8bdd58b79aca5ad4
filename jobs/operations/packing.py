"""`nnlm pack`: this Python, nnlm and its libraries as an archive that runs where it is unpacked.

venv-pack would leave the interpreter out, and refuses a project that is installed editable.
"""

import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterator
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nnlm.errors import NnlmError
from nnlm.store.location import Location

# Spark brings its own Python library, and jobs run without Prefect.
NOT_PACKED = {"pyspark", "prefect"}
OWN_PACKAGES = ("nnlm", "jobs")
LAUNCHER = b"""#!/bin/sh
root=$(cd "$(dirname "$0")/.." && pwd)
export PYTHONHOME="$root" PYTHONNOUSERSITE=1
export PYTHONPATH="$root/packages${PYTHONPATH:+:$PYTHONPATH}"
export LD_LIBRARY_PATH="$root/shared${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$root/bin/interpreter" "$@"
"""
_NOT_NEEDED_TO_RUN = {"..", "tests", "direct_url.json"}
_UNUSED_IN_STDLIB = ("site-packages", "dist-packages", "test", "idlelib", "ensurepip", "config-")
# The C library belongs with the machine's own loader.
_OF_THE_SYSTEM = re.compile(r"ld-|lib(c|m|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+)\.so")

Members = Iterator[tuple[Path, str]]
"""Each file, with its name in the archive."""


def pack_environment(archive: Path, *, with_torch: bool) -> None:
    if sys.platform != "linux":
        raise NnlmError("Pack on a Linux machine like the cluster's, such as in the Docker image.")
    # Spark would unpack a plain .tar without the permission to run what is in it.
    if not archive.name.endswith((".tar.gz", ".tgz")):
        raise NnlmError(f"Spark cannot use {archive.name}. End its name in .tar.gz.")
    left_out = NOT_PACKED | (set() if with_torch else {"torch"})
    members = {name: file for file, name in (*_python(), *_libraries(left_out), *_own_code())}
    with (
        Location.parse(archive).draft() as draft,
        tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as packed,
    ):
        launcher = tarfile.TarInfo("bin/python")
        launcher.size, launcher.mode = len(LAUNCHER), 0o755
        packed.addfile(launcher, io.BytesIO(LAUNCHER))
        for name, file in members.items():
            if file.is_file():
                packed.add(file, name)


def _python() -> Members:
    interpreter = Path(sys.executable).resolve()
    stdlib = Path(sysconfig.get_path("stdlib"))
    yield interpreter, "bin/interpreter"
    for entry in stdlib.iterdir():
        if not entry.name.startswith(_UNUSED_IN_STDLIB):
            yield from _tree(entry, f"{sys.platlibdir}/{stdlib.name}")
    linked = subprocess.run(
        ["ldd", interpreter, *stdlib.glob("lib-dynload/*.so")], capture_output=True, check=False
    )
    for name, path in re.findall(r"(\S+) => (/.+) \(0x", os.fsdecode(linked.stdout)):
        if not _OF_THE_SYSTEM.match(name := os.path.basename(name)):
            yield Path(path), f"shared/{name}"


def _libraries(left_out: set[str]) -> Members:
    for library in _required("nnlm", set(), left_out, set()):
        for file in library.files or ():
            is_own = library.name == "nnlm" and not file.parts[0].endswith(".dist-info")
            if not is_own and not _NOT_NEEDED_TO_RUN.intersection(file.parts):
                yield Path(str(file.locate())), f"packages/{file}"


def _required(
    name: str, extras: set[str], left_out: set[str], seen: set[tuple[str, str]]
) -> Iterator[Distribution]:
    wanted = {(name, extra) for extra in ("", *extras)} - seen
    if name in left_out or not wanted:
        return
    seen |= wanted
    try:
        library = distribution(name)
    except PackageNotFoundError:
        return
    yield library
    for need in map(Requirement, library.requires or ()):
        if not need.marker or any(need.marker.evaluate({"extra": extra}) for _, extra in wanted):
            yield from _required(canonicalize_name(need.name), need.extras, left_out, seen)


def _own_code() -> Members:
    """From where it is imported, with the kernels that have been compiled so far."""
    for package in OWN_PACKAGES:
        if (spec := find_spec(package)) and spec.origin:
            yield from _tree(Path(spec.origin).parent, "packages")


def _tree(top: Path, into: str) -> Members:
    for file in (top, *top.rglob("*")):
        if ".opt-" not in file.name:  # Compiled for `python -O`.
            yield file, f"{into}/{file.relative_to(top.parent)}"
