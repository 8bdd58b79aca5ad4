"""A folder for caches where the home cannot be written, as on YARN's and Kubernetes' executors."""

import os
import stat
import tempfile
from functools import cache
from pathlib import Path


@cache
def private_temporary_folder() -> Path:
    """Shared by this user's processes. Caches hold code, so nobody else may write there."""
    folder = Path(tempfile.gettempdir(), f"nnlm-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
        return folder
    return Path(tempfile.mkdtemp(prefix="nnlm-cache-"))
