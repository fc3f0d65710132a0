"""Everything at once, for $SOAK_SECONDS. docs/robustness.md has the method."""

import json
import os
import shutil
import time
from random import Random

import pytest
from harness import CGROUPS, until
from hosts import host_of
from observer import Observer
from sharing import use_program
from soak import CARDS, Soak, policy, start_daemon

SECONDS, SEED = int(os.environ.get("SOAK_SECONDS", 6)), os.environ.get("SEED", "1")
ROUND_SECONDS = 120
SPARE_DESCRIPTORS, SPARE_KIB = 8, 4096  # by which a daemon with no work may vary

# A search for the stand-in's own leaks would take most of the soak's time.
QUICK_MPS = 'LD_PRELOAD= ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 exec $REAL "$@"'


def cpu_seconds():
    return int((CGROUPS / "cpu.stat").read_text().split()[1]) / 1e6


def start_agent(make_agent, host, cgroup):
    """In a cgroup of its own, which the policy names to the fence."""
    (cgroup / "nomad").mkdir()
    (cgroup / "nomad/cgroup.procs").write_text("0")
    agent = make_agent(host)
    (cgroup / "cgroup.procs").write_text("0")
    return agent


@pytest.mark.nomad
def test_soak(make_host, make_engine, make_agent, cgroup):
    """The daemon is killed in the first half of the rounds, and has one life from then on."""
    host = make_host(host_of(*CARDS))
    use_program(host, QUICK_MPS)
    host.set_policy(json.dumps(policy(Random(SEED), fenced=True)))
    (host.root / "clock").write_text("+0")
    host.kill_daemon()
    start_daemon(host)
    observer = Observer(host, CARDS)
    agent = start_agent(make_agent, host, cgroup)
    soak = Soak(observer, make_engine("podman4", host), agent, SEED)
    rounds, weights = max(2 if SECONDS < 20 else 4, SECONDS // ROUND_SECONDS), []
    began, cpu = time.monotonic(), cpu_seconds()
    for number in range(rounds):
        soak.play(number, SECONDS / rounds, with_restarts=number < rounds // 2)
        soak.settle()
        descriptors, memory = observer.weigh_daemon()
        weights.append((descriptors, memory))
        elapsed = time.monotonic() - began
        print(
            f"\nround {number + 1} of {rounds}, seed {SEED}: {elapsed:.0f} s at "
            f"{(cpu_seconds() - cpu) / elapsed:.2f} cores\n{soak.summary()}\n"
            f"  the daemon, with no work: {descriptors} descriptors, {memory} KiB",
            flush=True,
        )
    # The first round of its long life warms it up, unless that is the only one.
    usual_descriptors, usual_memory = weights[min(rounds // 2, rounds - 2)]
    until(lambda: observer.weigh_daemon()[0] <= usual_descriptors + SPARE_DESCRIPTORS)
    assert memory <= usual_memory + SPARE_KIB


def test_the_observer_sees_what_a_daemon_with_no_memory_does(make_host):
    host = make_host(host_of(CARDS[0]))
    observer = Observer(host, CARDS[:1])
    command = "gpuward", "run", "--", "busybox", "sh", "-c", observer.work("shell", 1000)
    host.popen(*command)
    until(lambda: observer.look() or observer.running)
    observer.check_nothing_is_lost()

    host.kill_daemon()
    shutil.rmtree(host.root / "state")
    host.start_daemon()
    with pytest.raises(AssertionError, match="has lost its lease"):
        observer.check_nothing_is_lost()
    assert any("/gpuward-1-" in str(thing) for thing in observer.leftovers())
    host.popen(*command)
    with pytest.raises(AssertionError, match="held twice"):
        until(observer.look)
