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
FROM_CONDA_FORGE = ["seaweedfs=4.18", "docker-compose=5", "nodejs=22"]
FROM_NPM = ["azurite@3.37.0"]
FROM_DEBIAN = ["chromium", "fonts-noto-cjk"]


async def install_from_conda_forge(folder: Path) -> None:
    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], FROM_CONDA_FORGE, virtual_packages=system)
    await rattler.install(packages, folder, show_progress=False)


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


if __name__ == "__main__":
    tools = Path(sys.argv[1]).resolve()
    asyncio.run(install_from_conda_forge(tools))
    install_from_npm(tools)
    install_browser()
