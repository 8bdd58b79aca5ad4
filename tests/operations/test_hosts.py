"""A master, two workers and an S3 server on separate hosts, which share nothing but that store."""

import json
import sys
from functools import partial

import pytest

from jobs.spark.home import spark_home
from jobs.spark.session import LOCAL_JAVA_OPTIONS
from jobs.training.ranks import PATIENT_NODE, RANK_MODULE
from tests.nnlm.corpus.samples import as_text, lines_of
from tests.operations.conftest import S3_KEYS, s3_server
from tests.operations.hosts import Hosts
from tests.operations.processes import SMALL_MODEL

pytestmark = pytest.mark.slow

WORKERS = ("worker1", "worker2")
MASTER = "spark://10.99.0.2:7077"
STORE = "http://10.99.0.1:9000"
ENV = S3_KEYS | {"AWS_ENDPOINT_URL": STORE}
TEXT = "s3://corpora/text"
# Without dropout, the number of ranks changes nothing but rounding.
STEADY = [f"--set=train.{each}" for each in ("epochs=2", "dropout=0", "precision=float32")]
SETTINGS = [*SMALL_MODEL, *STEADY, "--only=arpa,cooccur,termdoc,train"]
UPLOAD = f"""
import sys, time
from nnlm.store.location import Location
from tests.operations.conftest import makes_bucket

while not makes_bucket("{STORE}"):
    time.sleep(0.2)
for number, text in enumerate(sys.argv[1:]):
    Location.parse(f"{TEXT}/{{number}}.txt").write_bytes(open(text, "rb").read())
"""
DESCRIBE = """
import json, sys, nnlm
from benchmarks.faults import table_digests
from nnlm.store.results import NeuralModel

run = nnlm.load(sys.argv[1])
model = run.stages.need(NeuralModel).result
print(json.dumps([table_digests(run), model.valid_perplexity, model.ranks]))
"""


@pytest.fixture(scope="module")
def hosts(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("hosts")
    with Hosts(folder, ["store", "master", *WORKERS]) as hosts:
        hosts.connect()
        env = ENV | {"PYTHONPATH": pytestconfig.rootpath}
        hosts.python = partial(hosts.run, "master", sys.executable, "-c", env=env)
        (data := folder / "s3").mkdir()
        hosts.start("store", *s3_server(data, hosts.ips["store"], range(9000, 9008)))
        lines, files = lines_of(1500), [folder / f"{number}.txt" for number in range(3)]
        for number, file in enumerate(files):
            file.write_text(as_text(lines[number::3]), "utf-8")
        hosts.python(UPLOAD, *files)
        yield hosts


def job(hosts, output, *settings, command="job"):
    return hosts.run("master", "nnlm", command, TEXT, "-o", output, *SETTINGS, *settings, env=ENV)


def described(hosts, output):
    return json.loads(hosts.python(DESCRIBE, output).splitlines()[-1])


@pytest.fixture(scope="module")
def on_one_host(hosts):
    job(hosts, "s3://corpora/one")
    tables, perplexity, _ = described(hosts, "s3://corpora/one")
    assert len(tables) == 7 and perplexity > 1
    return tables, pytest.approx(perplexity, rel=1e-3)


def test_spark_and_barrier_ranks_on_several_hosts_give_what_one_host_gives(hosts, on_one_host):
    env = ENV | {"SPARK_HOME": spark_home(), "SPARK_DAEMON_JAVA_OPTS": LOCAL_JAVA_OPTIONS}
    env |= {"SPARK_LOCAL_DIRS": hosts.disk}
    daemon = [spark_home() / "bin/spark-class"]
    master = [*daemon, "org.apache.spark.deploy.master.Master", "--host", hosts.ips["master"]]
    hosts.start("master", *master, env=env).wait_to_say("I have been elected leader")
    worker = [*daemon, "org.apache.spark.deploy.worker.Worker", "-c", 1, "-d", hosts.disk, MASTER]
    for started in [hosts.start(name, *worker, env=env) for name in WORKERS]:
        started.wait_to_say("Successfully registered with master")

    spread = {"master": MASTER, "partitions": 4, "training_ranks": 2}
    spread |= {"conf.spark.executor.defaultJavaOptions": LOCAL_JAVA_OPTIONS}
    settings = [f"--set=spark.{key}={value}" for key, value in spread.items()]
    said = job(hosts, "s3://corpora/several", *settings, command="check")
    assert "on worker1" in said and "on worker2" in said and "2 reach each other" in said
    job(hosts, "s3://corpora/several", *settings)
    assert described(hosts, "s3://corpora/several") == [*on_one_host, 2]


def test_torchrun_waits_on_another_host_for_a_first_whose_name_is_loopback(hosts, on_one_host):
    output, shared = "s3://corpora/torchrun", ["--nnodes=2", "--master-addr=master"]
    entry = [PATIENT_NODE, "-m", RANK_MODULE, f"{output}/stages/train/shelf/job.json"]
    other = hosts.start("worker1", "torchrun", *shared, "--node-rank=1", *entry, env=ENV)
    job(hosts, output, f"--set=train.torchrun={json.dumps([*shared, '--node-rank=0'])}")
    other.finish()
    assert described(hosts, output) == [*on_one_host, 2]
