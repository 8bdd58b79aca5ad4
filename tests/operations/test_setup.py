"""What is checked before any work: settings that would leak, `nnlm check`, and the Docker files."""

import json
import os
import subprocess
from functools import partial

import pytest

from jobs.executors import check_executor, code_version
from jobs.failures import explain_failure
from jobs.spark.tasks import checked
from nnlm.errors import NnlmError, TransientError
from nnlm.settings import Settings
from nnlm.store.location import Location
from tests.operations.compose import COMPOSE_FILE
from tests.operations.processes import program, run_nnlm, write_corpus


@pytest.mark.parametrize(
    "setting",
    [
        "output=s3://key:hunter2@bucket/out",
        "input.paths=s3://key:hun/ter2@bucket/text",
        "output=s3://bucket/out?secret_key=hunter2",
        "spark.conf.spark.hadoop.fs.s3a.secret.key=hunter2",
        "spark.conf.spark.executorEnv.AWS_SECRET_ACCESS_KEY=hunter2",
        "spark.conf.spark.authenticate.secret=hunter2",
        "spark.conf.spark.ssl.keyPassword=hunter2",
    ],
)
def test_a_secret_in_the_settings_is_refused_and_not_repeated(setting):
    with pytest.raises(NnlmError, match="stored with the run") as refusal:
        Settings.load(None, [setting])
    assert "ter2" not in str(refusal.value)


def test_settings_that_only_name_a_secret_pass():
    settings = [
        "output=hdfs://namenode:8020/user/me@example/out",
        "input.paths=s3://bucket/part-?.txt",
        "spark.conf.spark.authenticate.secret.file=/run/secret",
        "spark.conf.spark.kubernetes.executor.secretKeyRef.AWS_SECRET_ACCESS_KEY=store:key",
    ]
    assert len(Settings.load(None, settings).spark.conf) == 2


def test_a_failed_write_leaves_an_object_as_it_was(bucket):
    file = Location.parse(f"{bucket}/checkpoint")
    file.write_bytes(b"whole")
    with pytest.raises(KeyboardInterrupt), file.create() as sink:
        sink.write(b"ha")
        raise KeyboardInterrupt
    assert file.read_bytes() == b"whole"


def test_an_executor_refuses_another_version_and_an_output_that_it_cannot_see(tmp_path):
    for version, cause in (("0.0", "nnlm pack"), (code_version(), "does not see")):
        with pytest.raises(RuntimeError) as failure:
            checked(partial(check_executor, version, Location.parse(tmp_path)), [])
        error = explain_failure(str(failure.value), "a step")
        assert cause in str(error) and not isinstance(error, TransientError)


def test_check_passes_and_leaves_nothing(tmp_path):
    said = run_nnlm("check", write_corpus(tmp_path / "text.txt"), "-o", tmp_path / "new/out")
    subjects = ["settings", "java", "input", "output", "devices", "space", "executors"]
    assert [line.split()[:2] for line in said.splitlines()] == [["ok", name] for name in subjects]
    assert not (tmp_path / "new").exists()


def test_check_names_every_fault(bucket, tmp_path):
    (tmp_path / "text.jsonl").write_text('{"body": "a b"}\n' * 20)
    env = {"JAVA_HOME": tmp_path, "AWS_SECRET_ACCESS_KEY": "wrong", "CUDA_VISIBLE_DEVICES": ""}
    arguments = [tmp_path / "text.jsonl", "-o", f"{bucket}/out", "--set=train.device=cuda"]
    said = run_nnlm("check", *arguments, status=1, env=env)
    assert "A run would fail on: java, input, output, devices." in said


def test_the_dockerfile_passes_hadolint():
    subprocess.run([program("hadolint"), COMPOSE_FILE.with_name("Dockerfile")], check=True)


def test_the_compose_file_is_valid_needs_a_password_and_publishes_only_on_loopback(tmp_path):
    def resolve(**variables):
        command = [program("docker-compose"), "-f", COMPOSE_FILE, "config", "--format=json"]
        env = {"PATH": os.environ["PATH"], "NNLM_CORPUS": str(tmp_path), **variables}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    assert "choose a password" in resolve().stderr
    services = json.loads(resolve(NNLM_PASSWORD="secret").stdout)["services"].values()
    assert [port["host_ip"] for service in services for port in service.get("ports", ())] == [
        "127.0.0.1"
    ]
