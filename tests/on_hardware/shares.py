"""The checks of sharing."""

import os
import shutil
import signal
import socket
import struct

from rig import OUT_OF_MEMORY, Rig, rigged, soon
from verdicts import SIMULATED, Json, Report

SHARE = ("--memory", "2G")
CONTEXT_AND_MORE = "1100M"  # twice this is over the share, and once is within it with a context


def check_limits(rig: Rig) -> None:
    check = rig.report.check
    neighbour = rig.start("exec LOAD --busy 2M", *SHARE, "--compute", "50")
    half = rig.check_start("a share runs under MPS", neighbour)
    other = rig.start("exec LOAD --busy 2M", *SHARE, "--compute", "25", user=1)
    quarter = rig.check_start("a second user's runs beside it", other)
    counts = [seen.get("multiprocessors", 0) for seen in (half, quarter)]
    check("--compute 25 is half of 50", 0.4 < counts[1] / (counts[0] or 1) < 0.6, str(counts))

    seen = rig.start("exec LOAD 3000M", *SHARE).hear()
    check("MPS refuses memory past the share", seen["error"] == OUT_OF_MEMORY, str(seen))
    full = rig.start(f"exec LOAD {'2048M' if SIMULATED else '--fill 2M'}", *SHARE)
    rig.check_start("a process can fill its share", full)
    twice = f"LOAD --busy {CONTEXT_AND_MORE} & " * 2 + "wait; exit 1"
    rig.check_stopped("two that together exceed it are stopped", rig.start(twice, *SHARE), 2)
    outside = rig.start("unset CUDA_MPS_PIPE_DIRECTORY; exec LOAD 3000M", *SHARE)
    rig.check_stopped("one that leaves MPS is stopped", outside, 1)
    check("their neighbours run on", not any(j.poll() for j in (neighbour, other, full)), "no")

    rig.daemon.kill()
    rig.daemon.wait()
    rig.start_daemon()
    rig.check_start("a share starts after gpuward was killed", rig.start("LOAD 2M", *SHARE))
    check("which disturbed none", not neighbour.poll() and not other.poll(), rig.notes())


def check_recovery(rig: Rig, fault: bool) -> None:
    rig.release_all()
    if rig.start("exec LOAD 2M", *SHARE).hear()["error"] or not soon(lambda: rig.homes()[:1]):
        rig.report.skip("MPS is recovered", "no share starts")
        return
    soon(lambda: len(rig.homes()) == 1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.connect(str(rig.homes()[0] / "pipe/control"))
        credentials = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    os.kill(struct.unpack("3i", credentials)[0], signal.SIGKILL)
    noticed = soon(lambda: "died and was restarted" in rig.notes())
    rig.report.check("the death of an MPS daemon is shown", noticed, rig.notes())
    rig.check_start("the next share works", rig.start("exec LOAD 2M", *SHARE))
    if not fault:
        rig.report.skip("a faulted server is recovered", "that needs --fault")
        return
    rig.start("exec LOAD --fault 2M", *SHARE).hear()
    recovered = soon(lambda: "fault" in rig.notes(), 40)
    rig.report.check("a faulted server is recovered", recovered, rig.notes())
    rig.check_start("the share after that works", rig.start("exec LOAD 2M", *SHARE))


def check_other_modes(rig: Rig) -> None:
    if os.geteuid() == 0:
        rig.change_policy("mps", multi_user=True)
        rig.start("exec LOAD 2M", *SHARE).hear()
        second = rig.start("exec LOAD 2M", *SHARE, user=1)
        rig.check_start("two users share a multi-user server", second)
    rig.change_policy("time-slice")
    neighbour = rig.start("exec LOAD 2M", *SHARE)
    rig.check_start("a time slice runs without MPS", neighbour, mps=False)
    greedy = rig.start("exec LOAD 3000M", *SHARE, user=1)
    rig.check_stopped("one past its memory is stopped", greedy, 1)
    rig.release_all()
    whole = rig.start("exec LOAD 3000M")
    rig.check_start("the card is leased whole again", whole, mps=False)
    rig.report.check("no MPS daemon is left", not rig.homes(), str(rig.homes()))


def check_shares(report: Report, cards: list[Json], fault: bool) -> None:
    cards = [
        gpu
        for gpu in cards
        if gpu["compute-mode"] == "Default" and (gpu["memory-bytes"] or 0) >= 15 << 30
    ]
    if not cards or not shutil.which("nvidia-cuda-mps-control"):
        needs = "MPS, and a free Volta or later card of 16 GB in the default compute mode"
        report.skip("sharing", f"it needs {needs}")
        return
    with rigged(report, cards[0]) as rig:
        check_limits(rig)
        check_recovery(rig, fault)
        check_other_modes(rig)
