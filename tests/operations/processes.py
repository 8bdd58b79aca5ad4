"""Real commands and servers as tests start them: marked, on loopback, and ended by their id."""

import ipaddress
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.faults import MARK, marked_processes, survivors
from tests.references import as_text, zipf_sentences

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
PATIENCE_SECONDS = 400
PROGRESS = re.compile(r"\w+: (building|done)|  [\w .]+: [\d,]+ of [\d,]+ ")
TOKENIZED = "--set=text.tokenizer=whitespace"
SMALL_MODEL = [
    f"--set={setting}"
    for setting in ("model.embedding_dim=16", "model.hidden_dim=16", "model.context=4")
]
ENDLESS_TRAINING = [*SMALL_MODEL, "--set=train.epochs=1000000"]


def write_corpus(file, seed=0, sentences=3000):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(as_text(zipf_sentences(seed, sentences)), encoding="utf-8")
    return file


def add_namesakes(folder):
    """Packages of the same names as ours, which a run from this folder must not import."""
    for package in ("jobs", "flows"):
        (folder / package).mkdir()
        (folder / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    return folder


def is_training(output):
    return any("training loss" in log.read_text() for log in output.glob("logs/*"))


def program(name):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], str(BIN)]))
    assert path, f"{name} is missing. `make test` installs what the tests need."
    return path


def own_namespaces(*kinds):
    """The start of a command that is root in them. No installing helps where that is forbidden."""
    command = [program("unshare"), "--map-root-user", *kinds]
    if subprocess.run([*command, "true"], check=False).returncode:
        pytest.skip("this machine lets this user make no namespaces")
    return command


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def wait_for(condition, explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited in vain. {explain()}"
        time.sleep(0.1)
    return result


class Started:
    """A command that runs in a process group of its own. Leaving the block ends all it started."""

    def __init__(self, *command, env=None, cwd=None):
        self.mark = uuid.uuid4().hex
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        own = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", MARK: self.mark}
        self.process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | own | {name: str(value) for name, value in (env or {}).items()},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()
        self._output.close()

    def kill_all(self):
        while self.process.poll() is None or self.family():
            self.process.kill()
            for process in self.family():
                with suppress(psutil.Error):
                    process.kill()

    @property
    def output(self):
        return os.pread(self._output.fileno(), 1 << 24, 0).decode(errors="replace")

    def wait_for(self, condition):
        """Fails at once if the command ends first."""

        def holds():
            has_ended = self.process.poll() is not None
            result = condition()
            assert result or not has_ended, self.output[-3000:]
            return result

        return wait_for(holds, lambda: self.output[-3000:])

    def wait_to_say(self, text):
        self.wait_for(lambda: text in self.output)

    def finish(self, status=0):
        assert self.process.wait(PATIENCE_SECONDS) == status, self.output[-3000:]
        assert survivors(self.mark) == []
        return self.output

    def family(self, word=""):
        """Its processes, or those with this word in their command line."""
        found = []
        for process in marked_processes(self.mark):
            with suppress(psutil.Error):
                found += [process] * (word in " ".join(process.cmdline()))
        return found

    def assert_listens_on_loopback_only(self):
        addresses = []
        for process in self.family():
            with suppress(psutil.Error):
                ports = process.net_connections()
                addresses += [port.laddr for port in ports if port.status == psutil.CONN_LISTEN]
        assert addresses
        for address in addresses:
            assert ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback, address


def run_nnlm(*arguments, status=0, **options):
    with Started("nnlm", *arguments, **options) as command:
        return command.finish(status)
