"""Runs the compose file's own commands as plain processes, on loopback and in a test's folder."""

import os
import re
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import yaml

from jobs.spark.session import LOCAL_JAVA_OPTIONS
from tests.operations.processes import BIN, ROOT, Started, free_ports

COMPOSE_FILE = ROOT / "docker/compose.yaml"
PASSWORD = "test-password-7b2e"


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []
        variables = {"NNLM_PASSWORD": PASSWORD, "NNLM_CORPUS": "/corpus", "NNLM_WORKER_CORES": "1"}
        text = re.sub(
            r"\$\{(\w+):([-?])(.*?)\}",
            lambda found: variables.get(found[1], found[3]),
            COMPOSE_FILE.read_text(),
        )
        self.compose = yaml.safe_load(text)
        prefect_port, spark_port = free_ports(2)
        self.master, self.prefect = (
            f"spark://127.0.0.1:{spark_port}",
            f"http://127.0.0.1:{prefect_port}",
        )
        self._in_place_of = {
            r"\b(prefect|runner|spark-master)\b": "127.0.0.1",
            r"\b4200\b": str(prefect_port),
            r"\b7077\b": str(spark_port),
            r"/etc/nnlm.toml": str(COMPOSE_FILE.with_name("nnlm.toml")),
        }
        (folder / "conf").mkdir()
        defaults = self.compose["configs"]["spark-defaults"]["content"]
        # Small and quick to start, since all share one machine.
        defaults += "spark.executor.memory 512m\n"
        for role in ("driver", "executor"):
            defaults += f"spark.{role}.extraJavaOptions {LOCAL_JAVA_OPTIONS}\n"
        (folder / "conf/spark-defaults.conf").write_text(defaults)
        self.env = {"SPARK_CONF_DIR": folder / "conf", "SPARK_LOCAL_IP": "127.0.0.1"}

    def start(self, service, *more_arguments, home=None, env=None):
        declared, home = self.compose["services"][service], self.folder / (home or service)
        home.mkdir()
        own = {
            name: self._localized(value, home)
            for name, value in declared.get("environment", {}).items()
        }
        name, *arguments = [self._localized(word, home) for word in declared["command"]]
        variables = self.env | {"PREFECT_HOME": home / "prefect"} | own | (env or {})
        started = Started(BIN / name, *arguments, *more_arguments, env=variables, cwd=home)
        started.home = home
        return self.enter_context(started)

    def _localized(self, word, home):
        word = str(word)
        for pattern, replacement in self._in_place_of.items():
            word = re.sub(pattern, replacement, word)
        word = word.replace("/home/nnlm", str(home))
        return re.sub(r"(^|=)/(corpus|output)$", rf"\1{self.folder}/\2", word)

    def start_spark(self):
        master = self.start("spark-master", env=self._daemon_env("spark-master"))
        master.wait_to_say("I have been elected leader")
        self.add_workers(self.compose["services"]["spark-worker"]["deploy"]["replicas"])
        for daemon in (master, *self.workers):
            daemon.assert_listens_on_loopback_only()

    def add_workers(self, count):
        for _ in range(count):
            home = f"worker-{len(self.workers)}"
            self.workers.append(self.start("spark-worker", home=home, env=self._daemon_env(home)))
        for worker in self.workers[-count:]:
            worker.wait_to_say("Successfully registered with master")

    def _daemon_env(self, home):
        """Without the project's Python on the PATH."""
        return {
            "PATH": os.pathsep.join(p for p in os.get_exec_path() if Path(p) != BIN),
            "SPARK_HOME": Path(find_spec("pyspark").origin).parent,
            "SPARK_LOCAL_DIRS": self.folder / home / "local",
            "SPARK_MASTER_WEBUI_PORT": 0,
            "SPARK_WORKER_WEBUI_PORT": 0,
            "SPARK_DAEMON_JAVA_OPTS": LOCAL_JAVA_OPTIONS,
        }
