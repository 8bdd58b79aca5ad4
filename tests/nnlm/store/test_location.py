"""What differs from store to store, where no server of that kind can be run."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow.fs as pafs
import pytest

from nnlm.errors import NnlmError
from nnlm.store import connections, location
from nnlm.store.location import Location
from nnlm.store.runs import latest_run


class LikeHdfs:
    """A local folder that has the habits of Arrow's HDFS client."""

    def __init__(self):
        self.real, self.is_down, self.opened = pafs.LocalFileSystem(), False, []

    def __getattr__(self, name):
        return getattr(self.real, name)

    def get_file_info(self, path):
        if self.is_down and isinstance(path, str):
            return pafs.FileInfo(path, pafs.FileType.NotFound)
        return self.real.get_file_info(path)

    def open_input_file(self, path):
        if self.is_down:
            raise OSError("Input/output error")
        return self.real.open_input_file(path)

    def open_output_stream(self, path, **options):
        self.opened.append(path)
        return self.real.open_output_stream(path, **options)

    def delete_file(self, path):
        if not os.path.exists(path):
            raise OSError("Input/output error")
        self.real.delete_file(path)


@pytest.fixture
def hdfs(monkeypatch, tmp_path):
    filesystem = LikeHdfs()
    monkeypatch.setattr(location, "connect", lambda root: (filesystem, ""))
    return Location.parse(f"hdfs://namenode{tmp_path}")


def test_hdfs_files_are_replaced_in_one_step_and_may_be_removed_twice(hdfs):
    file = hdfs / "latest"
    for data in (b"first", b"second"):
        file.write_bytes(data)
        assert (file.read_bytes(), hdfs.children()) == (data, [file])
    assert file.path not in hdfs.filesystem.opened
    file.remove()
    file.remove()
    assert hdfs.children() == []


def test_a_fault_of_hdfs_does_not_pass_for_an_empty_output(hdfs):
    assert latest_run(hdfs) is None
    hdfs.filesystem.is_down = True
    with pytest.raises(OSError, match="Input/output"):
        latest_run(hdfs)


def test_hadoops_jars_are_found_and_a_missing_library_is_explained(tmp_path, monkeypatch):
    script = tmp_path / "bin/hadoop"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\n[ "$*" = "classpath --glob" ] && echo /a.jar:/b.jar\n')
    script.chmod(0o755)
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path))
    monkeypatch.setenv("CLASSPATH", "/own.jar:/a.jar")
    with pytest.raises(NnlmError, match="ARROW_LIBHDFS_DIR"):
        connections.connect("hdfs://127.0.0.1:1")
    assert os.environ["CLASSPATH"] == "/own.jar:/a.jar:/b.jar"


@pytest.mark.parametrize(
    "uri",
    [
        "abfs://account.blob.core.windows.net/container/a/b",
        "abfss://container@account.dfs.core.windows.net/a/b",
        "abfs://account@127.0.0.1:1/container/a/b",
    ],
)
def test_each_form_of_an_azure_uri_names_the_container(uri, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_KEY", "a2V5")
    assert Location.parse(uri).path == "container/a/b"  # This sends no request.


@pytest.mark.parametrize("style", ["path", "virtual"])
def test_the_bucket_is_named_where_the_server_wants_it(style, monkeypatch):
    asked = []

    class Server(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.headers["Host"].partition(":")[0] + self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://localhost:{server.server_port}")
        monkeypatch.setenv("AWS_S3_ADDRESSING_STYLE", style)
        monkeypatch.setenv("no_proxy", "*")
        for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(key, "test")
        assert Location.parse(f"s3://{style}/file").exists()
    assert asked == [{"path": "localhost/path/file", "virtual": "virtual.localhost/file"}[style]]
