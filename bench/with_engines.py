"""The benchmarks that need real engines, which they start as the tests do."""
# mypy: allow-untyped-calls

import shutil
import statistics
import sys
import time

from bench import ROUNDS, RUN, TRUE, client, compare, locate, missed, report, report_ratio
from bench import resident_mebibytes, simulated
from engines import IMAGE, Docker, Engine, Podman, install_toolkit
from harness import Host, until
from nomad import Agent
from slurm import DELEGATED, Cluster, installed

ALLOCATIONS = 8


def measure_slurm(host: Host) -> None:
    """Slurm has a host of its own, and none of our hooks."""
    with installed(24), simulated("eight-shuffled", DELEGATED) as node:
        cluster = Cluster(node)
        conf = cluster.home / "n1/slurm.conf"
        lines = conf.read_text().splitlines(keepends=True)
        conf.write_text("".join(line for line in lines if "log=" not in line))
        cluster.start()
        srun = client(node, locate("srun"), "--quiet", "--gres=gpu:1", TRUE)
        theirs, ours = compare([srun, client(host, *RUN)], runs=10, rounds=5)
        cluster.close()
    figure = f"{theirs / ours:.1f} x run ({theirs:.1f} / {ours:.2f} ms)"
    report("srun --gres=gpu:1 true", figure, "at least 15", theirs >= 15 * ours)


def measure_container(engine: Engine) -> None:
    install_toolkit(engine.host)
    run = ["run", "--rm", "--network=none", IMAGE, "true"]
    # Left alone, Podman would take another runc than gpuward-runtime, which goes by the PATH.
    runc = shutil.which("runc", path=engine.options["env"]["PATH"])
    own = [f"--runtime={runc}"] if isinstance(engine, Podman) else []
    commands = [
        [*engine.program, *own, *run],
        ["gpuward", "container", "--", *engine.program, *run],
    ]
    samples: list[list[float]] = [[] for _ in commands]
    for _ in range(2 * ROUNDS):
        for command, times in zip(commands, samples):
            start = time.perf_counter()
            engine.execute(*command)
            times.append(1000 * (time.perf_counter() - start))
    engine.close()
    plain, leased = (statistics.median(times) for times in samples)
    report_ratio(f"container -- {engine.program[0]} run", leased, plain, "its own", 1.1)


def measure_plugin(host: Host) -> None:
    agent = Agent(host, 0)
    agent.start()
    try:
        for round_ in range(5):
            names = [f"job-{round_}-{number}" for number in range(ALLOCATIONS)]
            for name in names:
                agent.submit(name, driver="raw_exec")
            until(lambda: len(host.leases()) == ALLOCATIONS)
            size = resident_mebibytes(agent.plugin_pid())
            for name in names:
                agent.stop_job(name)
            until(lambda: not host.leases())
    finally:
        agent.stop()
    figure = f"{size:.1f} MiB resident"
    report("Nomad's plugin, at its 40th task", figure, "under 16", size < 16)


if __name__ == "__main__":
    with simulated("eight-shuffled") as eight:
        measure_slurm(eight)
        measure_container(Podman(eight, 5))
        measure_container(Docker(eight, 26))
        measure_plugin(eight)
    sys.exit(bool(missed))
