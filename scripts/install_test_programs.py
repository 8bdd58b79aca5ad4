"""Installs the programs that the tests run. It needs neither root nor conda."""

import asyncio
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

# An S3 server, Compose to validate its file, and Node.js for Azure's emulator.
FROM_CONDA_FORGE = ["seaweedfs=4.18", "docker-compose=5", "nodejs=26"]
FROM_NPM = ["azurite@3.38.0"]
FROM_DEBIAN = ["chromium", "fonts-noto-cjk"]
# They read ARPA files. kenlm does not compile from Python 3.13 on, and pyctcdecode needs NumPy 1.
CLIENTS_PYTHON = ["python=3.12", "pip"]
CLIENTS = ["kaldilm==1.15.5", "kenlm==0.3.0", "pyctcdecode==0.5.0"]
CLIENTS += ["hypothesis==6.179.0", "numpy==1.26.4", "pygtrie==2.6.2", "sortedcontainers==2.4.0"]


async def solve(wanted: list[str]) -> list[rattler.RepoDataRecord]:
    system = rattler.VirtualPackage.detect()
    return await rattler.solve(["conda-forge"], wanted, virtual_packages=system)


async def install_from_conda_forge(folder: Path) -> None:
    await rattler.install(await solve(FROM_CONDA_FORGE), folder, show_progress=False)


async def install_gensim() -> None:
    """Only conda-forge builds it for this Python. pip has installed what it needs."""
    packages = await solve(["gensim=4.4", "python={}.{}".format(*sys.version_info)])
    gensim = [package for package in packages if package.name.normalized == "gensim"]
    await rattler.install(gensim, sys.prefix, show_progress=False)


async def install_clients(folder: Path) -> None:
    await rattler.install(await solve(CLIENTS_PYTHON), folder, show_progress=False)
    # kenlm compiles itself twice with -O3, which only a later option overrides.
    compiler = folder / "bin/unoptimized-c++"
    compiler.write_text(f'#!/bin/sh\nexec {os.environ.get("CXX", "c++")} "$@" -O0 -g0\n')
    compiler.chmod(0o755)
    command = [str(folder / "bin/python"), "-I", "-m", "pip", "install", "--quiet", *CLIENTS]
    subprocess.run(command, env=os.environ | {"CXX": str(compiler)}, check=True)


def install_from_npm(folder: Path) -> None:
    path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
    options = ["--global", f"--prefix={folder}", "--ignore-scripts", "--no-audit", "--no-fund"]
    command = [str(folder / "bin/npm"), "install", "--loglevel=error", *options, *FROM_NPM]
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True)


def install_browser() -> None:
    """Debian's Chromium for a user who may install it, and otherwise Playwright's own."""
    if shutil.which("chromium"):
        return
    is_root_on_linux = sys.platform == "linux" and os.geteuid() == 0
    if is_root_on_linux and platform.freedesktop_os_release()["ID"] == "debian":
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", *FROM_DEBIAN], check=True)
    else:
        command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
        subprocess.run(command + ["--with-deps"] * is_root_on_linux, check=True)


def install_tools(folder: Path) -> None:
    """None of these touches our environment, so pip can fill that meanwhile."""
    asyncio.run(install_from_conda_forge(folder))
    asyncio.run(install_clients(folder / "clients"))
    install_from_npm(folder)
    install_browser()


if __name__ == "__main__":
    if sys.argv[1] == "--gensim":
        asyncio.run(install_gensim())
    else:
        install_tools(Path(sys.argv[1]).resolve())
