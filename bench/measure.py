"""The benchmarks. bench/run starts this in the sandbox."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

STOPWATCH = shutil.copy("/run/build/bench/stopwatch", "/run/stopwatch")
USER = "alice"  # unlike root, she needs ACL entries
ROUNDS = 20

Command = list[str]


def locate(program: str) -> str:
    path = shutil.which(program)
    if path is None:
        sys.exit(f"{program} is not installed")
    return path


GPUWARD = locate("gpuward")
TRUE = locate("true")


def simulate(host: str, directory: str) -> dict[str, str]:
    """The environment of a new simulated host."""
    command = ["gpuward-sim", "--dir", directory, "--no-daemon", host, "--", "env"]
    lines = subprocess.check_output(command, text=True).splitlines()
    return dict(line.split("=", 1) for line in lines)


def without_nvml(env: dict[str, str]) -> dict[str, str]:
    """A library path slows the start of every program, and a real host's clients have none."""
    return {name: value for name, value in env.items() if name != "LD_LIBRARY_PATH"}


def compare(commands: list[Command], env: dict[str, str], runs: int, pause_ms: int) -> list[float]:
    """Each command's median in milliseconds. They take turns, so that drift hits all alike."""
    samples: list[list[int]] = [[] for _ in commands]
    for _ in range(ROUNDS):
        for command, times in zip(commands, samples):
            output = subprocess.check_output(
                [STOPWATCH, str(runs), str(pause_ms), *command], env=env, user=USER
            )
            times.extend(map(int, output.split()))
    return [statistics.median(times) / 1000 for times in samples]


def report(name: str, figure: str, target: str = "", met: bool = True) -> bool:
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{name:38}{figure:38}{verdict}".rstrip(), flush=True)
    return met


def ratio(time: float, bare: float) -> str:
    return f"{time / bare:.1f} x true ({time:.2f} / {bare:.2f} ms)"


def resident_mebibytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024


def measure_leases(daemon_pid: int, env: dict[str, str]) -> bool:
    run = [GPUWARD, "run", "--", TRUE]
    status = subprocess.check_output([GPUWARD, "run", "--", GPUWARD, "status", "--json"], env=env)
    if json.loads(status)["leases"][0]["enforcement"]["confinement"] != "kernel":
        sys.exit("jobs are not confined here, so the figures would mean nothing")

    bare, leased, shown = compare([[TRUE], run, [GPUWARD, "status"]], env, runs=50, pause_ms=0)
    fast = report("run -- true, back to back", ratio(leased, bare), "at most 4", leased <= 4 * bare)
    report("status", ratio(shown, bare))
    bare, leased = compare([[TRUE], run], env, runs=1, pause_ms=200)
    report("run -- true, after 200 ms of idleness", ratio(leased, bare))
    size = resident_mebibytes(daemon_pid)
    small = report("idle daemon, after all these", f"{size:.1f} MiB resident", "under 6", size < 6)
    return fast and small


def main() -> int:
    os.chmod(STOPWATCH, 0o755)
    env = simulate("eight-shuffled", "/run/host")
    # The ledger is on the disk, as it is in use.
    state = Path(f"/run/build/bench/state-{os.getpid()}")
    command = ["gpuward-daemon", "--state-dir", str(state)]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as daemon:
        assert daemon.stderr
        daemon.stderr.readline()
        with subprocess.Popen(["cat"], stdin=daemon.stderr, stdout=subprocess.DEVNULL):
            try:
                return 0 if measure_leases(daemon.pid, without_nvml(env)) else 1
            finally:
                daemon.terminate()
                daemon.wait()
                shutil.rmtree(state)


if __name__ == "__main__":
    sys.exit(main())
