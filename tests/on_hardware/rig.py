"""A daemon and a policy of the checks' own, on a card that is held, with CUDA programs to run."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

from verdicts import SIMULATED, Json, Report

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


class Rig:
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
        run = [self.gpuward, "run", "--no-wait", "-l", "held", *request, "--"]
        return self.spawn(run, script, user)

    def spawn(self, wrapper: list[str], script: str, user: int = 0) -> Job:
        """LOAD in the script is the CUDA program."""
        shell = ["sh", "-c", script.replace("LOAD", self.load)]
        uid = self.users[user]
        account: Json = {"user": uid, "group": uid, "extra_groups": []} if not os.geteuid() else {}
        command = [*wrapper, *shell]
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
            job.kill()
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


@contextmanager
def rigged(report: Report, gpu: Json) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="gpuward-") as directory:
        rig = Rig(report, gpu, Path(directory))
        try:
            yield rig
        finally:
            rig.release_all()
            rig.daemon.terminate()
            rig.daemon.wait()
