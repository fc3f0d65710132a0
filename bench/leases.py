"""What a lease costs beside the floor, and what an idle daemon does."""
# mypy: allow-untyped-calls

import statistics
import sys
import time

from bench import GPUWARD, RUN, TRUE, Trial, built, client, compare, missed, read_status
from bench import daemon_of, report, report_ratio, resident_mebibytes, simulated
from harness import CGROUPS, FENCE, Host, finish, until

IDLE_SECONDS = 20


def measure_run(host: Host) -> float:
    job = host.job()
    if host.leases()[0]["enforcement"]["confinement"] != "kernel":
        sys.exit("jobs are not confined here, so the figures would mean nothing")
    finish(job)
    (CGROUPS / "floor").mkdir()
    floors = [
        Trial([built("floor"), way, f"{CGROUPS}/floor", TRUE], user="root")
        for way in ("enter", "be-moved")
    ]

    bare, floor, leased = compare([client(host, TRUE), floors[0], client(host, *RUN)], runs=50)
    report_ratio("run -- true, back to back", leased, floor, "the floor", 2)
    report_ratio("  the same", leased, bare, "true")
    floor, moved, idle = compare([*floors, client(host, *RUN)], runs=2, pause_ms=200)
    report_ratio("run -- true, after 200 ms of idleness", idle, floor, "the floor", 2)
    report_ratio("  the same", idle, moved, "a moved floor")
    for cgroup in (CGROUPS / "floor").glob("*/"):
        if cgroup.is_dir():
            cgroup.rmdir()
    return leased


def measure_status(host: Host) -> None:
    until(lambda: all(gpu["readings"] for gpu in host.status()["gpus"]))
    bare, shown = compare([client(host, TRUE), client(host, GPUWARD, "status")], runs=50)
    report_ratio("status of 8 GPUs, with readings in hand", shown, bare, "true", 3)


def measure_handover(host: Host, run: float) -> None:
    """Each job ends with its input, and its start shows as its shell's first line."""
    env, times = client(host).env, []
    host.env, usual = env, host.env
    holder = host.job("-n", "all")
    for _ in range(100):
        waiter = host.waiter("-n", "all")
        start = time.perf_counter()
        holder.stdin.close()
        waiter.stdout.readline()
        times.append(1000 * (time.perf_counter() - start))
        holder.wait()
        holder = waiter
    finish(holder)
    host.env = usual
    report_ratio("from a job's end to the waiter's start", statistics.median(times), run, "run", 3)


def measure_idleness(host: Host) -> None:
    def signs_of_life() -> tuple[int, int]:
        return read_status(daemon_of(host), "voluntary_ctxt_switches"), len(host.nvml_calls())

    until(host.daemon_sleeps_for_ever)
    before = signs_of_life()
    time.sleep(IDLE_SECONDS)
    wakes, calls = (late - early for early, late in zip(before, signs_of_life()))
    size = resident_mebibytes(daemon_of(host))
    report("idle daemon, after all these", f"{size:.1f} MiB resident", "under 6", size < 6)
    figure = f"{wakes} wake-ups, {calls} driver calls"
    report(f"  in {IDLE_SECONDS} s", figure, "none", wakes == calls == 0)


def measure_fence() -> None:
    """Root runs these, since one host's fence binds the other's jobs too."""
    with simulated("eight-shuffled") as host, simulated("eight-shuffled", FENCE) as fenced:
        trials = [Trial(RUN, client(each).env, "root") for each in (host, fenced)]
        plain, behind = compare(trials, runs=20)
        fenced.set_policy("version: 1")
    report_ratio("run -- true, behind the fence", behind, plain, "without")


if __name__ == "__main__":
    with simulated("eight-shuffled") as eight:
        measure_handover(eight, measure_run(eight))
        measure_status(eight)
        measure_idleness(eight)
    measure_fence()
    sys.exit(bool(missed))
