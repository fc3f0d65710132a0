"""Who has which GPU, learnt from the workloads, /proc and the cgroup tree, and not from gpuward."""

import os
import select
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import cgroup_of, lease_cgroups

MOST_FILTERS = 64
CONTAINED = {"container", "nomad"}
KINDS = {"shell", "share", *CONTAINED}

# For BusyBox's shell, anywhere. It tries each card, and shows the outcome in its environment, which
# /proc has for as long as it holds them. Nomad would fill in "${...}".
WORK = """for n in {minors}; do
    case $(true 2>&1 <{root}/dev/nvidia$n) in
    *'No such device'*) opens="$opens $n"
    esac
done
export SOAK_KIND={kind} SOAK_ASKED="{asked}" SOAK_OPENS="$opens"
exec /bin/busybox sleep {seconds:.2f}"""


class Workload:
    """It is made only of a process that runs WORK's last line."""

    def __init__(self, pid, env):
        self.pid, self.kind, self.lease = pid, env["SOAK_KIND"], env.get("GPUWARD_LEASE")
        count, form = env["SOAK_ASKED"].split()
        self.count, self.whole = int(count), form == "whole"
        self.opens = {int(minor) for minor in env["SOAK_OPENS"].split()}
        self.told = set(env.get("GPUWARD_GPUS", "").split(","))
        self.memory = int(env.get("GPUWARD_MEMORY_BYTES", 0))
        self.cgroup = cgroup_of(pid)
        self.end = os.fdopen(os.pidfd_open(pid), "rb")

    def is_alive(self):
        return not select.select([self.end], [], [], 0)[0]

    def __repr__(self):
        return f"{self.kind} {self.pid} (lease {self.lease}, cards {sorted(self.opens)})"


def read_workload(pid):
    with suppress(OSError):
        if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"/bin/busybox\0sleep"):
            entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
            env = dict(entry.partition("=")[::2] for entry in entries)
            return Workload(pid, env) if "SOAK_OPENS" in env else None


class Observer:
    """`cards` are the simulated host's devices. Each check fails with an assertion."""

    def __init__(self, host, cards):
        self.host, self.cards = host, {card["minor"]: card for card in cards}
        self.running = {}
        self.seen = Counter()

    def work(self, kind, seconds, count=1, whole=True):
        return WORK.format(
            minors=" ".join(map(str, self.cards)),
            root="" if kind in CONTAINED else self.host.root,
            kind=kind,
            asked=f"{count} {'whole' if whole else 'share'}",
            seconds=seconds,
        )

    def look(self):
        """Each workload that is new is held against those that are still alive afterwards."""
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        for new in filter(None, map(read_workload, pids - self.running.keys())):
            self.running = {**self.alive(), new.pid: new}
            self.seen[new.kind] += 1
            self.check_confined(new)
            for minor in new.opens:
                self.check_card(minor)
        self.running = self.alive()

    def alive(self):
        return {pid: workload for pid, workload in self.running.items() if workload.is_alive()}

    def check_confined(self, workload):
        ids = {self.cards[minor]["id"] for minor in workload.opens}
        if workload.is_alive():
            assert len(ids) == workload.count, f"{workload} asked for {workload.count}"
            assert ids == workload.told, f"{workload} was told {workload.told}"
            if workload.kind not in CONTAINED:
                assert f"/gpuward-{workload.lease}-" in workload.cgroup, f"{workload} has no cgroup"

    def check_card(self, minor):
        users = [workload for workload in self.alive().values() if minor in workload.opens]
        assert len(users) < 2 or not any(user.whole for user in users), f"held twice: {users}"
        promised = sum(user.memory for user in users)
        assert promised <= self.cards[minor]["memory-bytes"], f"overbooked: {users}"

    def check_nothing_is_lost(self):
        """A workload that is alive both before and after a `status` has its lease there."""
        before = list(self.running.values())
        leases = {lease["id"]: {gpu["id"] for gpu in lease["gpus"]} for lease in self.host.leases()}
        for workload in before:
            found = leases.get(workload.lease) == workload.told
            assert found or not workload.is_alive(), f"{workload} has lost its lease"

    def leftovers(self):
        """What must be gone once all the work has ended."""
        programs = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                programs.append(path.read_text().partition("\0")[0])
        return [
            *self.alive().values(),
            *lease_cgroups(),
            *self.host.nodes_with_acls(),
            *Path(f"{self.host.socket}.mps").glob("*"),
            *(program for program in programs if "nvidia-cuda-mps" in program),
        ]

    def weigh_daemon(self):
        """Its descriptors, but for its cache of filters, and the KiB of memory that are its own."""
        process = Path(f"/proc/{self.host.daemon.pid}")
        memory = (process / "status").read_text().partition("RssAnon:")[2].split()[0]
        kinds = Counter()
        for link in (process / "fd").iterdir():
            with suppress(OSError):
                kinds[os.readlink(link)] += 1
        assert kinds.pop("anon_inode:bpf-prog", 0) <= MOST_FILTERS
        return kinds.total(), int(memory)
