"""What the benchmarks share. They run in the sandbox, on hosts that are made as the tests' are."""
# mypy: allow-untyped-calls

import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import Host

USER = "alice"  # unlike root, she needs ACL entries
ROUNDS = 20
missed: list[str] = []


def locate(program: str) -> str:
    return shutil.which(program) or sys.exit(f"{program} is not installed")


def built(program: str) -> str:
    """A copy that every user can run."""
    path = Path(shutil.copy(f"/run/build/bench/{program}", "/run"))
    path.chmod(0o755)
    return str(path)


GPUWARD, TRUE, STOPWATCH = locate("gpuward"), locate("true"), built("stopwatch")
RUN = [GPUWARD, "run", "--", TRUE]


@dataclass
class Trial:
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    user: str = USER


def client(host: Host, *command: str) -> Trial:
    """A library path slows the start of every program, and a real host's clients have none."""
    return Trial(list(command), {k: v for k, v in host.env.items() if k != "LD_LIBRARY_PATH"})


def compare(trials: list[Trial], runs: int, pause_ms: int = 0, rounds: int = ROUNDS) -> list[float]:
    """Each command's median in milliseconds. They take turns, so that drift hits all alike."""
    samples: list[list[int]] = [[] for _ in trials]
    for _ in range(rounds):
        for trial, times in zip(trials, samples):
            command = [STOPWATCH, str(runs), str(pause_ms), *trial.command]
            output = subprocess.check_output(command, env=trial.env, user=trial.user, cwd="/tmp")
            times.extend(map(int, output.split()))
    return [statistics.median(times) / 1000 for times in samples]


def report(name: str, figure: str, target: str = "", met: bool = True) -> None:
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{name:44}{figure:44}{verdict}".rstrip(), flush=True)
    missed.extend([] if met else [name])


def report_ratio(
    name: str, ours: float, base: float, of: str, most: float = 0, unit: str = "ms"
) -> None:
    figure = f"{ours / base:.2f} x {of} ({ours:.2f} / {base:.2f} {unit})"
    report(name, figure, f"at most {most:g}" if most else "", not most or ours <= most * base)


def allow_all_descriptors() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def daemon_of(host: Host) -> int:
    assert host.daemon
    return int(host.daemon.pid)


def read_status(pid: int, key: str) -> int:
    return int(re.findall(rf"^{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[0])


def resident_mebibytes(pid: int) -> float:
    return read_status(pid, "VmRSS") / 1024


@contextmanager
def simulated(spec: Any, policy: str = "", daemon: bool = True) -> Iterator[Host]:
    """Its ledger is on the disk, as it is in use."""
    parent = Path(tempfile.mkdtemp())
    parent.chmod(0o755)
    host = Host(parent / "host", spec)
    with tempfile.TemporaryDirectory(dir="/run/build/bench") as state:
        os.symlink(state, host.root / "state")
        if policy:
            host.set_policy(policy)
        if daemon:
            host.start_daemon()
        try:
            yield host
        finally:
            if host.daemon:
                host.daemon.terminate()
                host.daemon.wait()
