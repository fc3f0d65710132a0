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

Trial = tuple[list[str], dict[str, str]]  # a command and its environment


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


def compare(trials: list[Trial], runs: int, pause_ms: int) -> list[float]:
    """Each command's median in milliseconds. They take turns, so that drift hits all alike."""
    samples: list[list[int]] = [[] for _ in trials]
    for _ in range(ROUNDS):
        for (command, env), times in zip(trials, samples):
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

    trials = [(command, env) for command in ([TRUE], run, [GPUWARD, "status"])]
    bare, leased, shown = compare(trials, runs=50, pause_ms=0)
    fast = report("run -- true, back to back", ratio(leased, bare), "at most 4", leased <= 4 * bare)
    report("status", ratio(shown, bare))
    bare, leased = compare(trials[:2], runs=1, pause_ms=200)
    report("run -- true, after 200 ms of idleness", ratio(leased, bare))
    size = resident_mebibytes(daemon_pid)
    small = report("idle daemon, after all these", f"{size:.1f} MiB resident", "under 6", size < 6)
    return fast and small


def host_of(count: int) -> str:
    """A file that describes so many cards."""
    cards = [
        {
            "pci": f"0000:{number + 1:02x}:00.0",
            "id": f"GPU-{number:08x}",
            "name": "NVIDIA H100",
            "minor": number,
            "card": number,
            "render": 128 + number,
            "nvlinks": ["switch"] * 18,
        }
        for number in range(count)
    ]
    Path(f"/run/{count}.json").write_text(json.dumps({"devices": cards}))
    return f"/run/{count}.json"


def measure_discovery() -> bool:
    """With no daemon, so that each `list` reads the whole host."""
    hosts = [simulate(host_of(count), f"/run/host-{count}") for count in (8, 64)]
    few, many = compare([([GPUWARD, "list"], env) for env in hosts], runs=3, pause_ms=0)
    figure = f"{many / few:.1f} x 8 GPUs ({many:.1f} / {few:.1f} ms)"
    return report("list of 64 GPUs, with no daemon", figure, "at most 10", many <= 10 * few)


def measure_queue() -> bool:
    few, many = map(float, subprocess.check_output(["/run/build/bench/decision"]).split())
    figure = f"{many / few:.1f} x a tenth ({many:.1f} / {few:.1f} us)"
    return report("decision among 10,000 waiters", figure, "under 10", many < 10 * few)


def measure_daemon() -> bool:
    env = simulate("eight-shuffled", "/run/host")
    # The ledger is on the disk, as it is in use.
    state = Path(f"/run/build/bench/state-{os.getpid()}")
    command = ["gpuward-daemon", "--state-dir", str(state)]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as daemon:
        assert daemon.stderr
        daemon.stderr.readline()
        with subprocess.Popen(["cat"], stdin=daemon.stderr, stdout=subprocess.DEVNULL):
            try:
                return measure_leases(daemon.pid, without_nvml(env))
            finally:
                daemon.terminate()
                daemon.wait()
                shutil.rmtree(state)


if __name__ == "__main__":
    os.chmod(STOPWATCH, 0o755)
    sys.exit(0 if all([measure_daemon(), measure_discovery(), measure_queue()]) else 1)
