"""Prints a picture of `gpuward top` on a busy simulated host. scripts/picture runs it."""

import math
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

import svg
from harness import Host, until
from hosts import GIB, host_of, nvidia
from terminal import Terminal

COLUMNS, LINES, SECONDS = 116, 40, 55
POLICY = """
gpu-labels:
  - {label: whole, gpu-patterns: [index < 4, index > 4]}
  - {label: shared, gpu-patterns: [index == 4]}
sharing: [{label: shared, mode: time-slice}]
"""
# Stands in for a program that takes $MEMORY of each of its GPUs.
PROGRAM = """#!/bin/bash
for ((gpu = 0; gpu < ${GPUS:-1}; gpu++)); do
    (exec -a "${0##*/} $*" gpuward-sim-load --gpu $gpu "$MEMORY") &
done
wait
"""


def describe(second: int) -> Any:
    """Training that pauses for checkpoints, a server's bursts, and a forgotten notebook."""
    training = 22 if second % 19 in (7, 8) else 93 + 5 * math.sin(second)
    serving = 48 + 30 * math.sin(second / 3) + 12 * math.sin(second * 1.7)
    loads = [training, training - 3, 0, min(20 + 3 * second, 76 + second % 3 * 4), serving, 31, 0, 0]
    card = {"name": "NVIDIA A100-SXM4-80GB", "memory_bytes": 80 * GIB}
    cards = [nvidia(n, busy_percent=int(load), **card) for n, load in enumerate(loads)]
    return host_of(*cards)


def start(host: Host, user: str, request: str, command: str, **env: str) -> "subprocess.Popen[str]":
    program = host.scratch / command.split()[0]
    if not program.exists():
        program.write_text(PROGRAM)
        program.chmod(0o755)
    words = f"gpuward run {request} -- {command}" if request else command
    path = f"{host.scratch}:{host.env['PATH']}"
    job: subprocess.Popen[str] = host.popen(*words.split(), user=user, env={"PATH": path, **env})
    return job


def populate(host: Host) -> None:
    for user, request, command, env in [
        ("alice", "-n 2 --match index<2 --time 12h", "torchrun train.py", {"GPUS": "2", "MEMORY": "71G"}),
        ("bob", "--match index==2 --time 8h", "jupyter lab", {"MEMORY": "18G"}),
        ("carol", "--match index==3", "python finetune.py --lora", {"MEMORY": "44G"}),
        ("alice", "--memory 40G", "vllm serve ./model", {"MEMORY": "36G"}),
        ("bob", "--memory 16G --time 2h", "python embed.py", {"MEMORY": "9G"}),
        ("carol", "", "python bench.py", {"MEMORY": "12G", "CUDA_VISIBLE_DEVICES": "5"}),
    ]:
        job = start(host, user, request, command, **env)
        assert job.stdout and '"error": 0' in job.stdout.readline()
    with (host.root / "events").open("a") as events:
        events.write("0000:17:00.0 79\n")
    until(lambda: host.status()["gpus"][7]["health"] == "failed")
    start(host, "bob", "-n 4 -l whole", "torchrun sweep.py")


def main() -> None:
    socket.sethostname("simulated")
    host = Host(Path("/tmp/host"), describe(0))
    host.set_policy(POLICY)
    host.start_daemon()
    terminal = Terminal(host, "gpuward top", COLUMNS, LINES, user="root")
    terminal.shows("8 free")
    populate(host)
    for second in range(SECONDS):
        host.change(describe(second))
        time.sleep(1)
    print(svg.render(terminal.screen(styled=True), COLUMNS, "gpuward top, on simulated GPUs"))


if __name__ == "__main__":
    main()
