"""Simulated hosts under the real kernel, driven as users drive them."""

import json
import os
import platform
import pwd
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
import tempfile
import textwrap
import time
from contextlib import closing, suppress
from pathlib import Path

PATIENCE = 30
PYTHON = "/usr/bin/python3"
MODE = os.environ.get("GPUWARD_SANDBOX")
CGROUPS = Path("/sys/fs/cgroup/unified" if MODE == "hybrid" else "/sys/fs/cgroup")

# Prints its environment, and how opening each node of the host goes. ENXIO means allowed.
PROBE = """
import errno, json, os
root, nodes = os.environ["GPUWARD_ROOT"], {}
for directory, _, names in os.walk(root + "/dev"):
    for name in names:
        path = os.path.join(directory, name)
        try:
            os.close(os.open(path, os.O_RDWR))
            nodes[path[len(root):]] = "open"
        except OSError as error:
            nodes[path[len(root):]] = errno.errorcode[error.errno]
print(json.dumps({"nodes": nodes, "env": dict(os.environ)}))
"""
SHARED_NODES = {"/dev/nvidiactl", "/dev/nvidia-modeset", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"}
SHARED_NODES |= {"/dev/kfd"}
FENCE = "fence: {enabled: true}\n"


def until(condition, patience=PATIENCE):
    """Returns the condition's first true value. A long wait looks less often."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < patience, "it never happened"
        time.sleep(min(0.01 + waited / 20, 0.2))
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def cgroup_of(pid):
    return Path(f"/proc/{pid}/cgroup").read_text().rpartition("0::")[2].strip()


def lease_cgroups():
    return [path for path, _, _ in os.walk(CGROUPS) if Path(path).name.startswith("gpuward-")]


def kill_all_below(cgroup):
    pids = []
    for directory, _, _ in os.walk(cgroup):
        with suppress(OSError):
            pids += Path(directory, "cgroup.procs").read_text().split()
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    return "populated 0" in (cgroup / "cgroup.events").read_text()


def listener_of(path):
    """The process that listens on a socket, or None."""
    with socket.socket(socket.AF_UNIX) as client:
        if client.connect_ex(str(path)) != 0:
            return None
        credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return struct.unpack("3i", credentials)[0]


def opened(probe):
    """The GPUs' own nodes that a probe could open."""
    return {node for node, result in probe["nodes"].items() if result == "ENXIO"} - SHARED_NODES


def simulate(directory, spec, *options):
    """Builds a host, and returns its environment."""
    if not isinstance(spec, str):
        Path(f"{directory}.json").write_text(json.dumps(spec))
        spec = f"{directory}.json"
    command = ["gpuward-sim", "--dir", directory, "--no-daemon", *options, spec, "--", "env"]
    lines = subprocess.check_output(command, text=True).splitlines()
    return dict(line.split("=", 1) for line in lines)


class Host:
    def __init__(self, directory, spec, *options):
        self.env = simulate(directory, spec, *options)
        self.root = directory
        self.socket = self.env["GPUWARD_SOCKET"]
        self.log = directory / "daemon.log"
        self.scratch = directory / "scratch"
        self.scratch.mkdir()
        self.scratch.chmod(0o777)
        self.daemon = None

    def change(self, spec):
        """Changes what NVML answers."""
        (self.root / "next.json").write_text(json.dumps(spec))
        (self.root / "next.json").rename(self.root / "host.json")

    def replug(self, spec):
        """Changes the hardware. As in a kernel, a node that stays the same is not made anew."""
        new = Path(tempfile.mkdtemp(dir=self.root.parent)) / "host"
        simulate(new, spec)
        self.daemon.send_signal(signal.SIGSTOP)  # or it might look in the middle
        self.change(spec)
        for part in "sys", "proc/driver":
            shutil.rmtree(self.root / part, ignore_errors=True)
            if (new / part).exists():
                (new / part).rename(self.root / part)
        old_nodes, new_nodes = (
            {node.relative_to(root) for node in (root / "dev").rglob("*") if not node.is_dir()}
            for root in (self.root, new)
        )
        for node in old_nodes - new_nodes:
            (self.root / node).unlink()
        for node in new_nodes - old_nodes:
            (self.root / node).parent.mkdir(exist_ok=True)
            (new / node).rename(self.root / node)
        self.daemon.send_signal(signal.SIGCONT)

    def set_policy(self, text, **options):
        if self.daemon and self.daemon.poll() is None:
            self.ask(op="tickets")  # it listens before it has read the policy
        Path(self.env["GPUWARD_POLICY"]).write_text(textwrap.dedent(text))
        return self.daemon and self.gpuward("reload", user="root", **options)

    def nvml_calls(self):
        log = self.root / "nvml.log"
        return log.read_text().splitlines() if log.exists() else []

    def daemon_sleeps_for_ever(self):
        """Whether it is in poll(2) or ppoll(2) with no timeout."""
        call = Path(f"/proc/{self.daemon.pid}/syscall").read_text().split()
        poll, ppoll = {"x86_64": ("7", "271"), "aarch64": (None, "73")}[platform.machine()]
        return (call[0] == ppoll and call[3] == "0x0") or (
            call[0] == poll and call[3].endswith("ffffffff")
        )

    def start_daemon(self, *wrapper, options=(), wait=True):
        with self.log.open("a") as log:
            command = [*wrapper, "gpuward-daemon", "--state-dir", self.root / "state", *options]
            self.daemon = subprocess.Popen(command, env=self.env, stderr=log)
        if wait:
            until(lambda: listener_of(self.socket) == self.daemon.pid)

    def kill_daemon(self):
        self.daemon.kill()
        assert self.daemon.wait() == -signal.SIGKILL

    def restart_daemon(self):
        self.kill_daemon()
        self.start_daemon()

    def popen(self, *command, user="alice", env=None, groups=(), **options):
        account = pwd.getpwnam(user)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            command,
            env={**self.env, "HOME": account.pw_dir, **(env or {})},
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=groups,
            cwd=self.scratch,
            text=True,
            **{**pipes, **options},
        )

    def execute(self, *command, status=0, stdin_text="", **options):
        process = self.popen(*command, **options)
        out, err = process.communicate(stdin_text, timeout=PATIENCE)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(command, status, out, err)

    def gpuward(self, *arguments, **options):
        return self.execute("gpuward", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.gpuward(*arguments, "--json", **options).stdout)

    def ask(self, **message):
        """The daemon's last line, to root."""
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(self.socket)
            client.sendall(json.dumps({"version": 1, **message}).encode() + b"\n")
            return json.loads(client.makefile().readlines()[-1])

    def gpus(self):
        return self.json("list")["gpus"]

    def status(self, user="root"):
        return self.json("status", user=user)

    def leases(self, **options):
        return self.status(**options)["leases"]

    def acquire(self, *request, **options):
        return self.gpuward("acquire", "--time", "1h", *request, **options).stdout.strip()

    def probe(self, *request, **options):
        """What a job sees. With no request, what a process outside any lease sees."""
        wrapper = ["gpuward", "run", *request, "--"] if request else []
        return json.loads(self.execute(*wrapper, PYTHON, "-c", PROBE, **options).stdout)

    def start_job(self, *request, script="read line || true", **options):
        """A job that prints its lease, and then by default runs until its input is closed."""
        script = f"echo $GPUWARD_LEASE; {script}"
        return self.popen("gpuward", "run", *request, "--", "sh", "-c", script, **options)

    def job(self, *request, **options):
        process = self.start_job(*request, **options)
        process.lease = process.stdout.readline().strip()
        assert process.lease, process.stderr.read()
        return process

    def waiter(self, *request, **options):
        process = self.start_job(*request, **options)
        process.reason = process.stderr.readline()
        assert "waiting: " in process.reason
        return process

    def query(self, sql):
        with closing(sqlite3.connect(self.root / "state/ledger.db")) as ledger:
            return ledger.execute(sql).fetchall()

    def nodes_with_acls(self):
        nodes = (self.root / "dev").rglob("*")
        return {n.name for n in nodes if "system.posix_acl_access" in os.listxattr(n)}

    def assert_nothing_is_left(self):
        until(lambda: not (status := self.status())["leases"] and not status["waiting"])
        assert lease_cgroups() == []
        assert self.nodes_with_acls() == set()
        for table in "open_leases", "jobs", "acl_entries", "waiters":
            assert self.query(f"SELECT * FROM {table}") == []


def finish(job):
    _, err = job.communicate(timeout=PATIENCE)
    assert job.returncode == 0, err
