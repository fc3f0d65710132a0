"""Prints a picture of `gpuward top` on a busy simulated host. scripts/picture runs it."""

# mypy: allow-untyped-calls

import math
import shutil
import socket
import time
from pathlib import Path
from typing import Any

import svg
from harness import Host
from hosts import GIB, host_of, nvidia
from terminal import Terminal

COLUMNS, LINES, SECONDS = 118, 46, 56
POLICY = """
gpu-labels:
  - {label: whole, gpu-patterns: [index != 4]}
  - {label: shared, gpu-patterns: [index == 4]}
sharing: [{label: shared, mode: time-slice}]
"""
# By the second at which it starts: its user, its command, and the memory that it takes of each GPU.
JOBS = {
    0: ("bob", "gpuward run --match index==2 --time 8h jupyter lab", "18G"),
    2: ("alice", "gpuward run --memory 40G vllm serve ./model", "36G"),
    12: ("alice", "gpuward run -n 2 --match index<2 --time 12h torchrun train.py", "71G 71G"),
    24: ("carol", "gpuward run --match index==3 python finetune.py --lora", "44G"),
    32: ("bob", "gpuward run --memory 16G --time 2h python embed.py", "9G"),
    38: ("carol", "env CUDA_VISIBLE_DEVICES=5 python bench.py", "12G"),
    41: ("bob", "gpuward run -n 4 -l whole torchrun sweep.py", ""),
}
PROGRAMS = "jupyter", "python", "torchrun", "vllm"
STAND_IN = """#!/bin/bash
gpu=0
for size in $MEMORY; do
    /tmp/python --gpu $gpu "$size" &
    gpu=$((gpu + 1))
done
wait
"""


def describe(second: int) -> Any:
    """Training that pauses for checkpoints, a server's bursts, and a forgotten notebook."""
    training = 22 if second % 19 in (7, 8) else 93 + 5 * math.sin(second)
    serving = 48 + 30 * math.sin(second / 3) + 12 * math.sin(second * 1.7)
    tuning = min(9 * (second - 24), 76 + second % 3 * 4)
    starts = [(12, training), (12, training - 3), (0, 0), (24, tuning), (2, serving), (38, 31)]
    loads = [int(load) if second > start else 0 for start, load in starts] + [0, 0]
    card = {"name": "NVIDIA A100-SXM4-80GB", "memory_bytes": 80 * GIB}
    return host_of(*(nvidia(n, busy_percent=load, **card) for n, load in enumerate(loads)))


def make_host() -> Host:
    socket.sethostname("simulated")
    host = Host(Path("/tmp/host"), describe(0))
    Path("/tmp/python").symlink_to(str(shutil.which("gpuward-sim-load", path=host.env["PATH"])))
    for name in PROGRAMS:
        (host.scratch / name).write_text(STAND_IN)
        (host.scratch / name).chmod(0o755)
    host.set_policy(POLICY)
    host.start_daemon()
    host.gpuward("drain", "7", "--reason", "its fan is to be replaced", user="root")
    return host


def main() -> None:
    host = make_host()
    terminal = Terminal(host, "gpuward top", COLUMNS, LINES, user="root")
    jobs = []
    for second in range(SECONDS):
        if second in JOBS:
            user, command, memory = JOBS[second]
            env = {"PATH": f"{host.scratch}:{host.env['PATH']}", "MEMORY": memory}
            jobs.append(host.popen(*command.split(), user=user, env=env))
        host.change(describe(second))
        time.sleep(1)
    terminal.shows("5 leased .* 1 waiting +1 stray")
    print(svg.render(terminal.screen(styled=True), COLUMNS, "gpuward top, on simulated GPUs"))


if __name__ == "__main__":
    main()
