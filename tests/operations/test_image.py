"""The Docker image, built with buildah on a base made here, so that no image registry is needed."""

import os
import shutil
import ssl
import subprocess
import sys

import pytest

import nnlm
from benchmarks.faults import table_digests
from tests.nnlm.corpus.samples import as_text, lines_of
from tests.operations.processes import ROOT, SMALL_MODEL, program

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """With a storage of its own, and in the ways that also work inside a container."""
    folder = tmp_path_factory.mktemp("images")
    storage = [f"--root={folder}/root", f"--runroot={folder}/run", "--storage-driver=vfs"]

    def buildah(*arguments):
        command = [program("buildah"), *storage, *map(str, arguments)]
        env = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
        return done.stdout.strip()

    yield buildah
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def container(buildah):
    base = buildah("from", "scratch")
    options = ["--variant=minbase", "--include=ca-certificates", "bookworm", buildah("mount", base)]
    subprocess.run([program("debootstrap"), *options], check=True, stdout=subprocess.DEVNULL)
    # Debian 12's own Python is too old, so it gets this one. It trusts what this machine does.
    buildah("copy", base, sys.base_prefix, sys.base_prefix)
    buildah("copy", base, ssl.get_default_verify_paths().cafile, "/etc/trusted.pem")
    variables = ["PIP_CERT=/etc/trusted.pem", "SSL_CERT_FILE=/etc/trusted.pem"]
    variables += [f"PATH={sys.base_prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin"]
    buildah("config", *(f"--env={variable}" for variable in variables), base)
    buildah("commit", "--rm", base, "localhost/base")
    options = ["--pull-never", "--build-arg=BASE=localhost/base", "--target=cpu", "--tag=nnlm:cpu"]
    if wheels := os.environ.get("PIP_FIND_LINKS"):
        options += [
            f"--volume={wheels}:/wheels:ro",
            "--build-arg=TORCH_SOURCE=--find-links=/wheels",
        ]
    buildah("build", *options, f"--file={ROOT}/docker/Dockerfile", ROOT)
    return buildah("from", "--pull-never", "localhost/nnlm:cpu")


def test_its_default_command_runs_and_not_as_root(buildah, container):
    default = buildah("inspect", "--format={{range .OCIv1.Config.Cmd}}{{.}} {{end}}", container)
    assert "Build everything from raw text" in buildah("run", container, *default.split())
    assert buildah("run", container, "id", "-u") == "1000"


def test_a_run_in_it_gives_the_tables_of_a_run_outside(buildah, container, build, tmp_path):
    (corpus := tmp_path / "text.txt").write_text(as_text(lines_of(1500)), "utf-8")
    (output := tmp_path / "output").mkdir()
    os.chown(output, 1000, 1000)
    volumes = [f"--volume={corpus}:/corpus.txt:ro", f"--volume={output}:/output"]
    settings = [*SMALL_MODEL, "--set=train.epochs=1", "--only=default,arpa"]
    buildah("run", *volumes, container, "nnlm", "run", "/corpus.txt", "-o", "/output", *settings)
    inside = table_digests(nnlm.load(output))
    outside = table_digests(build(corpus, "arpa,cooccur,termdoc"))
    assert inside.pop("documents") != outside.pop("documents")  # They name the file's path.
    assert inside == outside
    assert (output / "latest/report/index.html").is_file()
