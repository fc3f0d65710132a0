"""Hosts that share their GPUs, and programs that use them."""

import json
import signal
import socket
import struct
from pathlib import Path

from harness import until
from hosts import GIB, host_of, nvidia

OUT_OF_MEMORY = 2


def cards(count=1, **keys):
    usual = {"memory_bytes": 16 * GIB, "reserved_bytes": 384 << 20}
    return [nvidia(number, **{**usual, **keys}) for number in range(count)]


def policy(mode="mps", **mps):
    """Keys are written with underscores."""
    return json.dumps(
        {
            "gpu-labels": [{"label": "all", "all": True}],
            "sharing": [{"label": "all", "mode": mode}],
            "mps": {key.replace("_", "-"): value for key, value in mps.items()},
        }
    )


def sharing_host(make_host, text=None, devices=None, **keys):
    host = make_host(host_of(*(devices or cards()), **keys), daemon=False)
    host.set_policy(text or policy())
    host.start_daemon()
    return host


def hear(job):
    line = job.stdout.readline()
    assert line, job.stderr.read()
    return json.loads(line)


def load(host, *request, script="exec LOAD 100M", **options):
    """A job that runs gpuward-sim-load. `seen` is what the first such says."""
    job = host.job(*request, script=script.replace("LOAD", "gpuward-sim-load"), **options)
    job.seen = hear(job)
    return job


def lease_of(host, job):
    return next(lease for lease in host.leases() if lease["id"] == job.lease)


def states(host):
    return [gpu["sharing"] and gpu["sharing"]["state"] for gpu in host.status()["gpus"]]


def homes(host):
    return sorted(Path(f"{host.socket}.mps").glob("*"))


def mps_log(host):
    return (host.root / "driver/mps.log").read_text()


def daemon_at(pipe_directory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(f"{pipe_directory}/control")
        return struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def end(*jobs):
    for job in jobs:
        job.send_signal(signal.SIGKILL)
        job.wait()


def assert_all_is_stopped(host):
    host.assert_nothing_is_left()
    until(lambda: not homes(host))
    assert mps_log(host).count("Starting control daemon") >= mps_log(host).count("Exit with") > 0


def use_program(host, script):
    """Puts a script before the stand-in MPS, which it can call as $REAL."""
    real = host.execute("sh", "-c", "command -v nvidia-cuda-mps-control").stdout.strip()
    program = host.scratch / "nvidia-cuda-mps-control"
    program.write_text(f"#!/bin/sh\nREAL={real}\n{script}\n")
    program.chmod(0o755)
    host.env["PATH"] = f"{host.scratch}:{host.env['PATH']}"
    host.restart_daemon()
