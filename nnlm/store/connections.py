"""Reaching each kind of store. Addresses and keys come from the environment."""

import os
import shutil
import subprocess
from functools import cache

import pyarrow as pa
import pyarrow.fs as pafs

from nnlm.errors import NnlmError, TransientError

# Where a store is. Unlike keys, these may be passed to executors.
ADDRESS_VARIABLES = (
    "AWS_ENDPOINT_URL_S3",
    "AWS_ENDPOINT_URL",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_S3_ADDRESSING_STYLE",
    "STORAGE_EMULATOR_HOST",
)
AZURE, GOOGLE, HADOOP = ("abfs://", "abfss://"), ("gs://", "gcs://"), ("hdfs://", "viewfs://")
_HADOOP_NEEDS = (
    ". Each machine needs a Hadoop client with libhdfs: set HADOOP_HOME, and ARROW_LIBHDFS_DIR if "
    "libhdfs.so is not in its lib/native."
)


@cache
def connect(root: str) -> tuple[pafs.FileSystem, str]:
    """The filesystem of `scheme://authority`, and the bucket that its paths start with."""
    if not root:
        return pafs.LocalFileSystem(), ""
    authority = root.partition("://")[2]
    try:
        if root.startswith("s3://"):
            return _s3(authority), authority
        if root.startswith(GOOGLE) and (emulator := os.environ.get("STORAGE_EMULATOR_HOST")):
            scheme, _, host = emulator.rpartition("://")
            options = {"scheme": scheme or "http", "endpoint_override": host}
            return pafs.GcsFileSystem(anonymous=True, **options), authority
        if (
            root.startswith(AZURE)
            and {".", ":"} & {*authority}
            and os.environ.get("AZURE_STORAGE_KEY")
        ):
            return _azure(authority, "https" if root.startswith("abfss") else "http")
        if root.startswith(HADOOP):
            _find_hadoop_jars()
        filesystem, base = pafs.FileSystem.from_uri(root)
    except (pa.ArrowException, OSError, subprocess.CalledProcessError) as error:
        kind = TransientError if "NETWORK_CONNECTION" in str(error) else NnlmError
        advice = _HADOOP_NEEDS if root.startswith(HADOOP) else ""
        raise kind(f"Cannot open {root}: {error}{advice}") from error
    return filesystem, base.rstrip("/")


def _s3(bucket: str) -> pafs.FileSystem:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return pafs.S3FileSystem(
        endpoint_override=endpoint,
        region=region or ("us-east-1" if endpoint else pafs.resolve_s3_region(bucket)),
        force_virtual_addressing=os.environ.get("AWS_S3_ADDRESSING_STYLE") == "virtual",
        allow_delayed_open=True,  # A small file then takes one request, not three.
        request_timeout=60,
    )


def _azure(authority: str, own_scheme: str) -> tuple[pafs.FileSystem, str]:
    """Arrow's own reading of these URIs takes no account key."""
    user, _, host = authority.rpartition("@")
    account, _, domain = host.partition(".")
    key, (service, _, cloud) = os.environ["AZURE_STORAGE_KEY"], domain.partition(".")
    if service in ("blob", "dfs"):  # [CONTAINER@]ACCOUNT.dfs.core.windows.net
        hosts = {f"{kind}_storage_authority": f".{kind}.{cloud}" for kind in ("blob", "dfs")}
        return pafs.AzureFileSystem(account, account_key=key, **hosts), user
    if not (account := user or os.environ.get("AZURE_STORAGE_ACCOUNT", "")):
        raise OSError("name the account, as in abfs://ACCOUNT@HOST:PORT/CONTAINER")
    options = {"blob_storage_authority": host, "dfs_storage_authority": host}
    options |= {"blob_storage_scheme": own_scheme, "dfs_storage_scheme": own_scheme}
    return pafs.AzureFileSystem(account, account_key=key, **options), ""


def _find_hadoop_jars() -> None:
    """libhdfs looks for them in CLASSPATH alone, which nothing but Hadoop's own scripts sets."""
    home = os.environ.get("HADOOP_HOME")
    if hadoop := shutil.which(f"{home}/bin/hadoop" if home else "hadoop"):
        jars = subprocess.check_output([hadoop, "classpath", "--glob"], text=True).strip()
        listed = f"{os.environ.get('CLASSPATH', '')}:{jars}".split(":")
        os.environ["CLASSPATH"] = ":".join(dict.fromkeys(filter(None, listed)))
