"""Each kind of store, on a local server that has dummy keys."""

import base64
import socket
from contextlib import contextmanager

import pytest

from nnlm.store.location import Location
from tests.operations.processes import Started, free_ports, program, write_corpus

AZURE_KEY = base64.b64encode(b"test-account-key").decode()


@contextmanager
def serving(cluster, port, variables, *command, **options):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with pytest.MonkeyPatch.context() as patch, Started(*command, **options) as server:
        for name, value in variables.items():
            patch.setenv(name, value)
            patch.setitem(cluster.context.environment, name, value)  # Its JVM may be older.
        server.wait_for(is_listening)
        server.assert_listens_on_loopback_only()
        yield


@pytest.fixture(scope="package")
def gcs(cluster, tmp_path_factory):
    (port,) = free_ports(1)
    variables = {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}"}
    options = f"start -H 127.0.0.1 --port {port} --in-memory --quiet --default-bucket corpora"
    command = program("gcp-storage-emulator"), *options.split()
    with serving(cluster, port, variables, *command, cwd=tmp_path_factory.mktemp("gcs")):
        yield "gs://corpora"


@pytest.fixture(scope="package")
def azure(cluster, tmp_path_factory):
    (port,) = free_ports(1)
    options = f"--blobHost 127.0.0.1 --blobPort {port} --inMemoryPersistence --disableTelemetry"
    command = program("azurite-blob"), *options.split(), "--skipApiVersionCheck", "--silent"
    own = {"env": {"AZURITE_ACCOUNTS": f"test:{AZURE_KEY}"}, "cwd": tmp_path_factory.mktemp("az")}
    with serving(cluster, port, {"AZURE_STORAGE_KEY": AZURE_KEY}, *command, **own):
        container = f"abfs://test@127.0.0.1:{port}/corpora"
        Location.parse(container).filesystem.create_dir("corpora")
        yield container


@pytest.fixture
def store(request, tmp_path):
    """An empty folder on the disk, or in the store that the test's parameter names."""
    kind = getattr(request, "param", "disk")
    if kind == "disk":
        return Location.parse(tmp_path)
    root = request.getfixturevalue("bucket" if kind == "s3" else kind)
    return Location.parse(f"{root}/{tmp_path.name}")


@pytest.fixture
def night(build, store, tmp_path):
    """Builds `night.output` again and again from the files in `night.corpus`."""

    def night(only="arpa,cooccur", **settings):
        defaults = {"text__tokenizer": "whitespace", "ngram__order": 2, "out": night.output}
        return build([night.corpus], only, **defaults | settings)

    night.corpus, night.output = tmp_path / "corpus", store / "out"
    write_corpus(night.corpus / "1.txt", sentences=1000)
    return night
