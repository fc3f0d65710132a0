"""How time and memory grow with ten times the GPUs, leases, waiters or history."""
# mypy: allow-untyped-calls

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from bench import GPUWARD, RUN, Trial, client, compare, missed, report_ratio, resident_mebibytes
from bench import allow_all_descriptors, daemon_of, simulated
from harness import Host
from hosts import amd, host_of, nvidia

SHARED = "gpu-labels: {label: all, all: true}\nsharing: {label: all, mode: time-slice}"

HISTORY = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO leases (uid, user, asker_uid, asker, holder, request, asked_at, granted_at, ended_at)
SELECT 2001, 'alice', 2001, 'alice', 'process', '{{}}', {at}, {at}, {at} + 1 FROM n;
INSERT INTO lease_gpus (lease, position, gpu) SELECT id, 0, 'GPU-1' FROM leases;
"""


def cards(count: int) -> Any:
    """AMD's, since NVIDIA's driver has no minors for so many."""
    places = [f"{1 + number // 128:04x}:{number % 128:02x}:00.0" for number in range(count)]
    return host_of(
        *(amd(n, pci=at, render=4096 + n, id=f"GPU-{n + 1:016x}") for n, at in enumerate(places))
    )


def add_leases(host: Host, count: int, stack: ExitStack) -> None:
    for number in range(count):
        terms = {"time-ms": 3600000, "shared": True}
        lease = host.ask(op="acquire", token=str(number), request=terms)["result"]["lease"]
        host.ask(op="keep", lease=lease["id"])


def add_waiters(host: Host, count: int, stack: ExitStack) -> None:
    host.acquire("--match", "index == 0")
    for number in range(count):
        terms = {"time-ms": 3600000, "match": ["index == 0"]}
        message = {"version": 1, "op": "acquire", "token": str(number), "request": terms}
        waiter = stack.enter_context(socket.socket(socket.AF_UNIX))
        # One user may have only an eighth of the daemon's descriptors.
        os.seteuid(10000 + number % 64)
        waiter.connect(host.socket)
        os.seteuid(0)
        waiter.sendall(json.dumps(message).encode() + b"\n")
        assert b"waiting" in waiter.recv(4096)


def add_history(host: Host, rows: int, stack: ExitStack) -> None:
    """Half of them are leases, and half their GPUs."""
    host.gpus()
    host.kill_daemon()
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger:
        ledger.executescript(HISTORY.format(rows=rows // 2, at=time.time_ns() // 1000))
        ledger.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    host.start_daemon()


Filler = Callable[[Host, int, ExitStack], None]


def measure(what: str, most: int, spec: Callable[[int], Any], fill: Filler, slower: float) -> None:
    with ExitStack() as stack:
        hosts = [stack.enter_context(simulated(spec(n), SHARED)) for n in (most // 10, most)]
        for host, count in zip(hosts, (most // 10, most)):
            fill(host, count, stack)
        for command, runs, limit in (RUN, 50, slower), ([GPUWARD, "status"], 3, 10):
            few, many = compare([client(host, *command) for host in hosts], runs, rounds=7)
            report_ratio(f"{command[1]} with {most:,} {what}", many, few, "a tenth", limit)
        few, many = (resident_mebibytes(daemon_of(host)) for host in hosts)
        report_ratio("  the daemon's memory", many, few, "a tenth", 10, "MiB")


def measure_discovery() -> None:
    """With no daemon, so that each `list` reads the whole host."""
    with ExitStack() as stack:
        specs = [host_of(*(nvidia(n, nvlinks=["switch"] * 18) for n in range(c))) for c in (8, 64)]
        hosts = [stack.enter_context(simulated(spec, daemon=False)) for spec in specs]
        few, many = compare([Trial([GPUWARD, "list"], host.env) for host in hosts], runs=3)
    report_ratio("list of 64 GPUs, with no daemon", many, few, "8 GPUs", 10)


def measure_decision() -> None:
    few, many = map(float, subprocess.check_output(["/run/build/bench/decision"]).split())
    report_ratio("a decision among 10,000 waiters", many, few, "a tenth", 10, "us")


if __name__ == "__main__":
    allow_all_descriptors()
    measure_discovery()
    measure_decision()
    measure("GPUs", 640, cards, lambda *_: None, 10)
    measure("leases", 5000, lambda _: cards(640), add_leases, 10)
    measure("waiters", 10000, lambda _: "eight-shuffled", add_waiters, 10)
    measure("rows of history", 10**7, lambda _: "eight-shuffled", add_history, 1.1)
    sys.exit(bool(missed))
