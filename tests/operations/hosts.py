"""Hosts on one machine: each has its own network, name and disk, and nothing leads out of them."""

import shlex
import subprocess
from contextlib import ExitStack

from tests.operations.processes import ROOT, Started, own_namespaces, program

STAY = "echo ready && exec sleep infinity"


class Hosts(ExitStack):
    """On each, `disk` is an empty folder of its own. The home and the project are read-only."""

    def __init__(self, folder, names):
        super().__init__()
        self.folder, self.disk = folder, folder / "disk"
        self.ips = {name: f"10.99.0.{number}" for number, name in enumerate(names, 1)}
        self._pids = {}
        self.disk.mkdir()
        (folder / "home").mkdir()

    def connect(self):
        bridge = f"{program('ip')} link add switch up type bridge"
        switch = self._stay(*own_namespaces("--net"), script=bridge)
        for name in self.ips:
            own = ["unshare", "--net", "--uts", "--mount"]
            pid = self._stay(*_inside(switch, "--net"), *own, script=self._setting_up(name))
            cable = f"ip link add to-{name} up master switch type veth peer eth0 netns {pid}"
            subprocess.run([*_inside(switch, "--net"), *cable.split()], check=True)
            self._pids[name] = pid
            self.run(name, "ip", "address", "add", f"{self.ips[name]}/24", "dev", "eth0")
            self.run(name, "ip", "link", "set", "eth0", "up")

    def start(self, name, *command, env=None):
        places = {"HOME": self.folder / "home", "XDG_CACHE_HOME": "", "TMPDIR": self.disk}
        variables = places | {"SPARK_LOCAL_IP": self.ips[name]} | (env or {})
        entering = _inside(self._pids[name], "--net", "--uts", "--mount", f"--wdns={self.disk}")
        return self.enter_context(Started(*entering, *command, env=variables))

    def run(self, name, *command, env=None):
        return self.start(name, *command, env=env).finish()

    def _stay(self, *command, script):
        holder = self.enter_context(Started(*command, "sh", "-ec", f"{script}\n{STAY}"))
        holder.wait_to_say("ready")
        return holder.process.pid

    def _setting_up(self, name):
        # As on Debian and Ubuntu, a machine's own name leads to loopback.
        known = self.ips | {name: "127.0.1.1", "localhost": "127.0.0.1"}
        (names := self.folder / f"{name}.hosts").write_text(
            "".join(f"{ip} {host}\n" for host, ip in known.items())
        )
        commands = [
            ["ip", "link", "set", "lo", "up"],
            ["hostname", name],
            ["mount", "--bind", names, "/etc/hosts"],
            ["mount", "-t", "tmpfs", "none", self.disk],
            ["mount", "-t", "tmpfs", "-o", "ro", "none", self.folder / "home"],
            ["mount", "--bind", "-o", "ro", ROOT, ROOT],
        ]
        return "\n".join(shlex.join(map(str, command)) for command in commands)


def _inside(pid, *kinds):
    return ["nsenter", f"--target={pid}", "--user", "--preserve-credentials", *kinds]
