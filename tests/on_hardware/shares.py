"""The checks of sharing. They have a daemon and a policy of their own, on a card that is held."""

import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from verdicts import SIMULATED, Json, Report

SHARE = ("--memory", "2G")
CONTEXT_AND_MORE = "1100M"  # twice this is over the share, and once is within it with a context
STRANGERS = (64001, 64002)  # uids that need no account
OUT_OF_MEMORY = 2


def soon(condition: Callable[[], object], patience: float = 20) -> bool:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


class Job(subprocess.Popen[str]):
    def hear(self) -> Json:
        """What its next load says, or why there is none."""
        assert self.stdout and self.stderr
        line = self.stdout.readline()
        return dict(json.loads(line)) if line else {"error": self.stderr.read().strip() or "ended"}


class Bench:
    def __init__(self, report: Report, gpu: Json, directory: Path) -> None:
        self.report, self.gpu, self.directory = report, gpu, directory
        self.users = STRANGERS if os.geteuid() == 0 else (os.geteuid(),) * 2
        self.env = {**os.environ, "GPUWARD_SOCKET": str(directory / "socket")}
        self.jobs: list[Job] = []
        # Other users may not be able to reach the originals.
        directory.chmod(0o755)
        self.gpuward = shutil.copy(str(shutil.which("gpuward")), directory)
        script = shutil.copy(Path(__file__).with_name("load.py"), directory)
        python = shutil.which("python3", path=os.defpath) or sys.executable
        self.load = "gpuward-sim-load" if SIMULATED else f"{python} {script}"
        self.write_policy("mps")
        self.start_daemon()

    def write_policy(self, mode: str, multi_user: bool = False) -> None:
        policy = {
            "gpu-labels": [{"label": "held", "gpu-patterns": [f'id == "{self.gpu["id"]}"']}],
            "sharing": [{"label": "held", "mode": mode}],
            "mps": {"multi-user": multi_user},
        }
        (self.directory / "policy").write_text(json.dumps(policy))

    def start_daemon(self) -> None:
        options = ["--policy", self.directory / "policy", "--state-dir", self.directory / "state"]
        command = ["gpuward-daemon", *map(str, options)]
        self.daemon = subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)
        assert self.daemon.stderr
        next(line for line in self.daemon.stderr if "listening" in line)

    def ask(self, *arguments: str) -> str:
        command = [self.gpuward, *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def status(self) -> Any:
        return json.loads(self.ask("status", "--json"))

    def start(self, script: str, *request: str, user: int = 0) -> Job:
        """LOAD in the script is the CUDA program."""
        shell = ["sh", "-c", script.replace("LOAD", self.load)]
        uid = self.users[user]
        account: Json = {"user": uid, "group": uid, "extra_groups": []} if not os.geteuid() else {}
        command = [self.gpuward, "run", "--no-wait", "-l", "held", *request, "--", *shell]
        pipe = subprocess.PIPE
        job = Job(command, env=self.env, cwd="/", stdout=pipe, stderr=pipe, text=True, **account)
        self.jobs.append(job)
        return job

    def check_start(self, name: str, job: Job, mps: bool = True) -> Json:
        seen = job.hear()
        self.report.check(name, not seen["error"] and seen["mps"] == mps, str(seen))
        return seen

    def check_stopped(self, name: str, job: Job, loads: int) -> None:
        seen = [job.hear() for _ in range(loads)]
        began = time.monotonic()
        if any(load["error"] == OUT_OF_MEMORY for load in seen):
            self.report.add("ok", name, "the kernel refused the memory")
        elif not any(load["error"] for load in seen) and soon(job.poll, 5):
            self.report.add("ok", name, f"after {time.monotonic() - began:.1f} s")
        else:
            self.report.check(name, False, str(seen))

    def release_all(self) -> None:
        for lease in self.status()["leases"]:
            self.ask("release", lease["id"])
        for job in self.jobs:
            job.communicate()
        self.jobs.clear()

    def change_policy(self, mode: str, multi_user: bool = False) -> None:
        self.release_all()
        self.write_policy(mode, multi_user)
        self.ask("reload")

    def homes(self) -> list[Path]:
        return list(self.directory.glob("socket.mps/*"))

    def notes(self) -> str:
        return str([lease["note"] for lease in self.status()["leases"]])


def check_limits(bench: Bench) -> None:
    check = bench.report.check
    neighbour = bench.start("exec LOAD --busy 2M", *SHARE, "--compute", "50")
    half = bench.check_start("a share runs under MPS", neighbour)
    other = bench.start("exec LOAD --busy 2M", *SHARE, "--compute", "25", user=1)
    quarter = bench.check_start("a second user's runs beside it", other)
    counts = [seen.get("multiprocessors", 0) for seen in (half, quarter)]
    check("--compute 25 is half of 50", 0.4 < counts[1] / (counts[0] or 1) < 0.6, str(counts))

    seen = bench.start("exec LOAD 3000M", *SHARE).hear()
    check("MPS refuses memory past the share", seen["error"] == OUT_OF_MEMORY, str(seen))
    full = bench.start(f"exec LOAD {'2048M' if SIMULATED else '--fill 2M'}", *SHARE)
    bench.check_start("a process can fill its share", full)
    twice = f"LOAD --busy {CONTEXT_AND_MORE} & " * 2 + "wait; exit 1"
    bench.check_stopped("two that together exceed it are stopped", bench.start(twice, *SHARE), 2)
    outside = bench.start("unset CUDA_MPS_PIPE_DIRECTORY; exec LOAD 3000M", *SHARE)
    bench.check_stopped("one that leaves MPS is stopped", outside, 1)
    check("their neighbours run on", not any(j.poll() for j in (neighbour, other, full)), "no")

    bench.daemon.kill()
    bench.daemon.wait()
    bench.start_daemon()
    bench.check_start("a share starts after gpuward was killed", bench.start("LOAD 2M", *SHARE))
    check("which disturbed none", not neighbour.poll() and not other.poll(), bench.notes())


def check_recovery(bench: Bench, fault: bool) -> None:
    bench.release_all()
    if bench.start("exec LOAD 2M", *SHARE).hear()["error"] or not soon(lambda: bench.homes()[:1]):
        bench.report.skip("MPS is recovered", "no share starts")
        return
    soon(lambda: len(bench.homes()) == 1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.connect(str(bench.homes()[0] / "pipe/control"))
        credentials = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    os.kill(struct.unpack("3i", credentials)[0], signal.SIGKILL)
    noticed = soon(lambda: "died and was restarted" in bench.notes())
    bench.report.check("the death of an MPS daemon is shown", noticed, bench.notes())
    bench.check_start("the next share works", bench.start("exec LOAD 2M", *SHARE))
    if not fault:
        bench.report.skip("a faulted server is recovered", "that needs --fault")
        return
    bench.start("exec LOAD --fault 2M", *SHARE).hear()
    recovered = soon(lambda: "fault" in bench.notes(), 40)
    bench.report.check("a faulted server is recovered", recovered, bench.notes())
    bench.check_start("the share after that works", bench.start("exec LOAD 2M", *SHARE))


def check_other_modes(bench: Bench) -> None:
    if os.geteuid() == 0:
        bench.change_policy("mps", multi_user=True)
        bench.start("exec LOAD 2M", *SHARE).hear()
        second = bench.start("exec LOAD 2M", *SHARE, user=1)
        bench.check_start("two users share a multi-user server", second)
    bench.change_policy("time-slice")
    neighbour = bench.start("exec LOAD 2M", *SHARE)
    bench.check_start("a time slice runs without MPS", neighbour, mps=False)
    greedy = bench.start("exec LOAD 3000M", *SHARE, user=1)
    bench.check_stopped("one past its memory is stopped", greedy, 1)
    bench.release_all()
    whole = bench.start("exec LOAD 3000M")
    bench.check_start("the card is leased whole again", whole, mps=False)
    bench.report.check("no MPS daemon is left", not bench.homes(), str(bench.homes()))


def check_shares(report: Report, held: list[Json], fault: bool) -> None:
    cards = [
        gpu
        for gpu in held
        if gpu["vendor"] == "NVIDIA"
        and not gpu["parent"]
        and gpu["compute-mode"] == "Default"
        and float(gpu["compute-capability"] or 0) >= 7
        and (gpu["memory-bytes"] or 0) >= 15 << 30
    ]
    if not cards or not shutil.which("nvidia-cuda-mps-control"):
        needs = "MPS, and a free Volta or later card of 16 GB in the default compute mode"
        report.skip("sharing", f"it needs {needs}")
        return
    with tempfile.TemporaryDirectory(prefix="gpuward-") as directory:
        bench = Bench(report, cards[0], Path(directory))
        try:
            check_limits(bench)
            check_recovery(bench, fault)
            check_other_modes(bench)
        finally:
            bench.release_all()
            bench.daemon.terminate()
            bench.daemon.wait()
