"""Everything at once, for $SOAK_SECONDS. docs/robustness.md has the method."""

import json
import os
import time
from random import Random

import pytest
from harness import CGROUPS, until
from hosts import host_of
from observer import Observer
from soak import CARDS, Soak, policy, start_daemon

SECONDS, SEED = int(os.environ.get("SOAK_SECONDS", 6)), os.environ.get("SEED", "1")
ROUND_SECONDS = 120
MOST_GROWTH_KIB = 4096


def cpu_seconds():
    return int((CGROUPS / "cpu.stat").read_text().split()[1]) / 1e6


@pytest.mark.nomad
def test_soak(make_host, make_engine, make_agent):
    """The daemon is killed in the first half of the rounds, and has one life in the second."""
    host = make_host(host_of(*CARDS), daemon=False)
    host.set_policy(json.dumps(policy(Random(SEED))))
    (host.root / "clock").write_text("+0")
    start_daemon(host)
    observer = Observer(host, CARDS)
    soak = Soak(observer, make_engine("podman4", host), make_agent(host), SEED)
    rounds, weights = max(2, SECONDS // ROUND_SECONDS), []
    began, cpu = time.monotonic(), cpu_seconds()
    for number in range(rounds):
        with_restarts = number < rounds // 2
        soak.play(number, SECONDS / rounds, with_restarts)
        soak.settle()
        weights = [*([] if with_restarts else weights), observer.weigh_daemon()]
        elapsed = time.monotonic() - began
        print(
            f"round {number + 1} of {rounds}, seed {SEED}, {elapsed:.0f} s at "
            f"{(cpu_seconds() - cpu) / elapsed:.2f} cores: {soak.summary()}; "
            "the daemon has {} descriptors and {} KiB".format(*weights[-1]),
            flush=True,
        )
