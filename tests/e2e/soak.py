"""The soak's users and faults. Each is a step, which a thread of its own repeats after a pause."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from random import Random

from engines import IMAGE
from harness import cgroup_of, opened, until
from hosts import host_of
from nomad import PATIENCE
from observer import KINDS
from sharing import cards, daemon_at, homes

CARDS = cards(6)
BUSY = 75
REFUSED = 125, 126, 127  # an engine has the last two
DAY = 86400
OPEN_LEASES = "SELECT * FROM open_leases"

# The refusals that a fault explains.
EXCUSES = "cannot be used|cannot share through MPS"


def policy(random, fenced):
    """The last card is Nomad's alone. All compete for the others."""
    profile = {"name": "p", "gpu-labels": ["all"], "max-gpus-per-user": random.randint(2, 5)}
    everyone = {"name": "all", "users": ["*"], "nomad-namespaces": ["*"], "resource-profile": "p"}
    return {
        "gpu-labels": [
            {"label": "all", "all": True},
            {"label": "mps", "gpu-patterns": "index < 2"},
            {"label": "sliced", "gpu-patterns": f"index == {random.randint(2, 3)}"},
            {"label": "nomad", "gpu-patterns": f"index == {len(CARDS) - 1}"},
        ],
        "delegate": [{"label": "nomad", "to": "nomad"}],
        "sharing": [
            {"label": "mps", "mode": "mps", "max-leases": random.randint(3, 4)},
            {"label": "sliced", "mode": "time-slice", "max-leases": 3},
        ],
        "mps": {"multi-user": random.random() < 0.3},
        "fence": {"enabled": fenced, "scheduler-cgroups": {"nomad": f"{cgroup_of('self')}/nomad"}},
        "queue": {"hold-time": random.choice(["1s", "15m"])},
        **random.choice([{}, {"resource-profiles": [profile], "tenants": [everyone]}]),
    }


def replace(path, text):
    """In one step, since a daemon may be starting."""
    Path(f"{path}.new").write_text(text)
    os.rename(f"{path}.new", path)


def start_daemon(host):
    """Its wall clock, and nobody else's, is off by what the file `clock` says."""
    (faketime,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    host.start_daemon(
        "env",
        f"LD_PRELOAD={faketime}",
        f"FAKETIME_TIMESTAMP_FILE={host.root / 'clock'}",
        "FAKETIME_NO_CACHE=1",
        "DONT_FAKE_MONOTONIC=1",
        "NO_FAKE_STAT=1",
        # ASan would keep 256 MiB of what has been freed, which would hide any growth.
        f"ASAN_OPTIONS={host.env['ASAN_OPTIONS']}:quarantine_size_mb=1:verify_asan_link_order=0",
    )


class Soak:
    def __init__(self, observer, engine, agent, seed):
        self.observer, self.engine, self.agent, self.seed = observer, engine, agent, seed
        self.host = observer.host
        self.faults, self.refusals = Counter(), Counter()
        self.over, self.failures = threading.Event(), []

    def finish(self, job, *statuses, excuses=EXCUSES):
        """It has run to its end, or was refused for a reason that it was told."""
        _, complaint = job.communicate()  # faults can hold it up, so `play` has the time limit
        if job.returncode == BUSY:
            self.refusals["busy"] += 1
        elif job.returncode in REFUSED and re.search(excuses, complaint):
            self.refusals["after a fault"] += 1
        else:
            assert job.returncode in (0, *statuses), (job.returncode, complaint, job.args)

    def start(self, random, request, work, script='busybox sh -c "$0"'):
        wait = random.choice([["--no-wait"], ["--wait=2s"], ["--wait=5s"]])
        command = ["gpuward", "run", *request, *wait, "--", "sh", "-c", script, work]
        return self.host.popen(*command, user=random.choice(["alice", "bob", "carol"]))

    def shell(self, random):
        count = random.choice([1, 1, 1, 2])
        work = self.observer.work("shell", random.uniform(0.3, 2), count)
        request, how = [f"--gpus={count}"], random.random()
        if how < 0.15:  # its time runs out, and it takes no notice
            script = 'trap "" TERM; exec busybox sh -c "$0"'
            job = self.start(random, [*request, "--time=500ms"], work, script)
            self.finish(job, -signal.SIGTERM, excuses=f"{EXCUSES}|ended while it was being")
        elif how < 0.3:  # its first process ends at once
            self.finish(self.start(random, request, work, 'busybox sh -c "$0" &'))
        elif how < 0.45:  # it is killed: as it asks, as it waits, or at work
            job = self.start(random, request, work, 'exec busybox sh -c "$0"')
            time.sleep(random.choice([0.05, 1]) * random.random())
            job.kill()
            self.finish(job, -signal.SIGKILL)
        else:  # no jump of the clock may end it
            self.finish(self.start(random, [*request, "--time=1h"], work))

    def share(self, random):
        work = self.observer.work("share", random.uniform(0.5, 3), whole=False)
        script = 'gpuward-sim-load 100M & busybox sh -c "$0"; s=$?; kill -9 $!; exit $s'
        self.finish(self.start(random, [f"--memory={random.choice([2, 6, 9])}G"], work, script))

    def released(self, random):
        """A lease is released under a job that lingers."""
        asked = self.host.popen("gpuward", "acquire", "--time=1h", "--wait=3s")
        lease, complaint = asked.communicate(timeout=PATIENCE)
        if asked.returncode:
            assert "in use" in complaint or "wait" in complaint or re.search(EXCUSES, complaint)
            self.refusals["busy"] += 1
            return
        work = "trap '' TERM; echo; " + self.observer.work("shell", random.uniform(0.5, 2))
        command = ["gpuward", "run", "--lease", lease.strip(), "--", "busybox", "sh", "-c", work]
        job = self.host.popen(*command)
        assert job.stdout.readline(), job.stderr.read()
        time.sleep(random.random())
        self.host.gpuward("release", f"--grace={random.choice(['0', '5s'])}", lease.strip())
        self.finish(job, -signal.SIGKILL)

    def container(self, random):
        whole = random.random() < 0.5
        work = self.observer.work("container", random.uniform(0.5, 2), whole=whole)
        run = ["podman", "run", "--rm", "--network=none", IMAGE, "sh", "-c", work]
        command = ["gpuward", "container", "--wait=5s", *([] if whole else ["--memory=6G"]), "--"]
        self.finish(self.host.popen(*command, *run, **self.engine.options))

    def nomad(self, random):
        """A job ends by itself, or is stopped: while it is blocked, as it starts, or at work."""
        name, whole = f"job-{random.getrandbits(48):x}", random.random() < 0.6
        work = self.observer.work("nomad", random.uniform(1, 3), whole=whole)
        own = {"LTarget": "${device.ids}", "Operand": "set_contains", "RTarget": CARDS[-1]["id"]}
        choice = {"Constraints": [own]} if whole and random.random() < 0.5 else {}
        device = "nvidia/gpu" if whole else "nvidia/gpu-share"
        self.agent.submit(name, device, choice=choice, config={"args": ["sh", "-c", work]})
        for _ in range(random.choice([4, 40, 40])):
            states = {each["ClientStatus"] for each in self.agent.api(f"job/{name}/allocations")}
            if states - {"pending"} or self.over.wait(0.5):
                break
        # The lease of a purged task can stay for 20 s, which would hold up the round's end.
        purge = not self.over.wait(random.uniform(0, 3)) and random.random() < 0.5
        self.agent.api(f"job/{name}?purge={json.dumps(purge)}", method="DELETE")

    # A fault says whether it found something to strike.

    def kill_daemon(self, random):
        if random.random() < 0.8:
            self.host.kill_daemon()
        else:  # so LeakSanitizer has its say
            self.host.daemon.terminate()
            assert self.host.daemon.wait(PATIENCE) == 0
        time.sleep(random.choice([0, random.random()]))
        start_daemon(self.host)
        return True

    def kill_plugin(self, random):
        with suppress(subprocess.CalledProcessError, ProcessLookupError):
            return self.observer.seen["nomad"] and self.agent.kill_plugin()

    def kill_mps(self, random):
        for home in homes(self.host):
            with suppress(OSError):
                os.kill(daemon_at(home / "pipe"), signal.SIGKILL)
                return True

    def fail_card(self, random):
        card = random.choice(CARDS)
        if random.random() < 0.5:
            with open(self.host.root / "events", "a") as events:
                print(card["pci"], 79, file=events)
        else:
            self.host.change(host_of(*({**c, "nvml": "lost"} if c is card else c for c in CARDS)))
        time.sleep(random.uniform(1, 2))
        noticed = self.host.gpus()[card["minor"]]["health"] == "failed"
        self.host.change(host_of(*CARDS))
        until(lambda: self.resume(card))
        return noticed

    def resume(self, card):
        process = self.host.popen("gpuward", "resume", card["id"], user="root")
        return process.communicate(timeout=PATIENCE) and process.returncode == 0

    def reload(self, random):
        """The fence is up at first. Someone with no lease finds out whether it still is."""
        fenced = self.faults["reload"] % 2 == 1
        replace(self.host.env["GPUWARD_POLICY"], json.dumps(policy(random, fenced)))
        self.host.gpuward("reload", user="root")
        nodes = {f"/dev/nvidia{card['minor']}" for card in CARDS}
        assert opened(self.host.probe(user="hub")) & nodes == (set() if fenced else nodes)
        return True

    def jump_clock(self, random):
        offset = random.choice([-1, 1]) * random.choice([600, 2 * 3600, 3 * DAY, 400 * DAY])
        replace(self.host.root / "clock", f"{offset:+}")
        asked = self.host.json("ticket", user="hub")
        self.host.gpuward("ticket", "--revoke", asked["id"], user="hub")
        assert abs(datetime.fromisoformat(asked["since"]).timestamp() - time.time() - offset) < 120
        return True

    def repeat(self, step, pause, random, is_fault):
        """A fault comes sooner until it has struck once."""
        name = step.__name__
        try:
            while not self.over.wait(
                random.uniform(0, 2 if is_fault and not self.faults[name] else 2 * pause)
            ):
                if step(random) and is_fault:
                    self.faults[name] += 1
        except BaseException as failure:
            self.failures.append(failure)

    def play(self, number, seconds, with_restarts):
        """One round. It goes on until every kind of workload and of fault has been seen."""
        users = [(self.shell, 0.7)] * 3 + [(self.share, 1)] * 3 + [(self.nomad, 1)] * 2
        users += [(self.released, 2), (self.container, 2), (self.check, 1)]
        faults = [(self.kill_plugin, 40), (self.kill_mps, 8), (self.fail_card, 10)]
        faults += [(self.reload, 6), (self.jump_clock, 8), *[(self.kill_daemon, 6)] * with_restarts]
        threads = [
            threading.Thread(
                target=self.repeat,
                args=(*step, Random(f"{self.seed} {number} {i}"), step in faults),
                daemon=True,
            )
            for i, step in enumerate(users + faults)
        ]
        self.over.clear()
        for thread in threads:
            thread.start()
        end = time.monotonic() + seconds
        try:
            self.watch(lambda: time.monotonic() > end, seconds + PATIENCE)
            self.watch(lambda: KINDS <= {*self.observer.seen} and all(map(self.has_struck, faults)))
        finally:
            self.over.set()
        self.watch(lambda: not any(thread.is_alive() for thread in threads))

    def has_struck(self, fault):
        return self.faults[fault[0].__name__]

    def check(self, random):
        self.observer.check_nothing_is_lost()

    def watch(self, condition, patience=2 * PATIENCE):
        """Keeps the observer looking until the condition holds."""
        deadline = time.monotonic() + patience
        while True:
            done = condition()
            self.observer.look()
            if self.failures:
                raise self.failures[0]
            if done:
                return
            assert time.monotonic() < deadline, (
                f"left: {self.observer.leftovers()}, {self.host.leases()}\n{self.summary()}"
            )
            time.sleep(0.025)

    def settle(self):
        """With no work, nothing is left, and every card can be had again."""
        self.watch(lambda: not self.observer.leftovers() and not self.host.query(OPEN_LEASES))
        self.host.assert_nothing_is_left()
        for gpu in self.host.gpus():
            assert gpu["health"] == "healthy" or self.resume(gpu)
        everything = f"--gpus={len(CARDS) - 1}", "--wait=30s"
        self.host.gpuward("run", *everything, "--", "true", user="root")
        self.agent.api("system/gc", method="PUT")

    def summary(self):
        counts = {"leases": self.observer.seen, "faults": self.faults, "refusals": self.refusals}
        return "\n".join(
            f"  {kinds.total()} {title}: "
            + ", ".join(f"{kind.replace('_', ' ')} {n}" for kind, n in sorted(kinds.items()))
            for title, kinds in counts.items()
        )
