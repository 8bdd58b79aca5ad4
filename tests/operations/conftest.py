"""The servers that these tests share. None of them is a mock."""

import json
import re
import signal
from contextlib import ExitStack, suppress

import pyarrow.fs
import pytest

from tests.operations.compose import Stack
from tests.operations.prefect_api import PrefectApi
from tests.operations.processes import Started, free_ports, program

S3_KEYS = {"AWS_ACCESS_KEY_ID": "test-key-id", "AWS_SECRET_ACCESS_KEY": "test-secret-3f9c1a"}


@pytest.fixture(scope="module")
def ui():
    with Started("nnlm", "ui", "--port", 0) as command:
        url = command.wait_for(lambda: re.search(r"UI is at (\S+)\. ", command.output))[1]
        api = PrefectApi(url)
        api.command = command
        yield api
        command.process.terminate()
        command.finish(143)


@pytest.fixture(scope="package")
def bucket(cluster, tmp_path_factory):
    """The URI of a bucket on SeaweedFS. Its address and keys are in the environment."""
    folder = tmp_path_factory.mktemp("s3")
    ports = free_ports(8)
    address = f"http://127.0.0.1:{ports[0]}"
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in (S3_KEYS | {"AWS_ENDPOINT_URL": address, "AWS_REGION": "test"}).items():
            patch.setenv(name, value)
            patch.setitem(cluster.context.environment, name, value)  # Its JVM may be older.
        command = s3_server(folder, "127.0.0.1", ports)
        server = stack.enter_context(Started(*command, cwd=folder))
        server.wait_for(lambda: makes_bucket(address))
        server.assert_listens_on_loopback_only()
        yield "s3://corpora"


def s3_server(folder, ip, ports):
    """The command that serves S3 on the first of eight ports."""
    key, secret = S3_KEYS.values()
    user = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    services = ("s3", "master", "volume", "filer")
    names = [f"{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    options = dict(zip(names, ports, strict=True)) | {
        "ip": ip,
        "dir": folder,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "master.raftHashicorp": "true",  # Elects itself at once.
        "volume.max": 32,
        "volume.minFreeSpace": "10MiB",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": folder / "s3.sock",
        "filer.localSocket": folder / "filer.sock",
    }
    return [program("weed"), "server", *(f"-{name}={value}" for name, value in options.items())]


def makes_bucket(address):
    store = pyarrow.fs.S3FileSystem(
        endpoint_override=address, region="test", allow_bucket_creation=True
    )
    with suppress(OSError):
        store.create_dir("corpora")
        with store.open_output_stream("corpora/ready") as file:
            file.write(b"x" * 10_000)
        return True


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """The compose file's Spark master and two workers, as plain processes."""
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        stack.start_spark()
        yield stack


@pytest.fixture(scope="session", autouse=True)
def children_hear_ctrl_c():
    """A shell starts background jobs with SIGINT ignored, and their children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
