import itertools
import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from harness import PROBE, PYTHON, finish, opened, until
from sharing import assert_all_is_stopped, hear, mps_log, policy, sharing_host

# The system calls by which the daemon, or a client, changes something that outlives it.
DAEMON_STEPS = ["accept4", "pwrite64", "setxattr", "mkdirat", "bpf", "write", "sendto", "unlinkat"]
CLIENT_STEPS = ["connect", "sendto", "?poll,?ppoll", "read", "write", "close", "execve"]
NO_LEAK_CHECK = {"LSAN_OPTIONS": "detect_leaks=0"}  # it cannot work under strace


def strace_killing(call, count):
    inject = f"inject={call}:signal=KILL:when={count}"
    return ["strace", "-qq", "-o", "/dev/null", "-e", f"trace={call}", "-e", inject]


def test_f27_a_job_rides_out_the_daemon(host):
    job = host.job(script=f'read line; {PYTHON} -c "$PROBE"; read line', env={"PROBE": PROBE})
    before = host.leases()
    host.kill_daemon()
    print(file=job.stdin, flush=True)
    assert opened(json.loads(job.stdout.readline())) == set(host.gpus()[0]["nodes"])
    host.start_daemon()
    assert host.leases() == before
    host.gpuward("run", "-n", "2", "--no-wait", "--", "true", status=75)
    job.kill()
    host.assert_nothing_is_left()


def test_access_does_not_outlast_a_lease_that_ends_during_a_crash(eight):
    before = eight.probe()["nodes"]
    job = eight.job("-n", "3")
    assert len(eight.nodes_with_acls()) == 6
    eight.kill_daemon()
    finish(job)
    eight.start_daemon()
    eight.assert_nothing_is_left()
    assert eight.probe()["nodes"] == before


def test_time_runs_on_while_the_daemon_is_away(host):
    job = host.job("--time", "1h")
    host.kill_daemon()
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE open_leases SET deadline = deadline - 3600000000")
    host.start_daemon()
    assert job.wait(timeout=30) == -signal.SIGTERM


def test_a_lease_whose_end_cannot_be_recorded_keeps_its_gpus(host):
    lease = host.acquire("-n", "all")
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger:
        ledger.execute("CREATE TRIGGER t BEFORE DELETE ON open_leases"
                       " BEGIN SELECT RAISE(ABORT, 'disk is full'); END")
        assert "disk is full" in host.gpuward("release", lease, status=1).stderr
        assert host.nodes_with_acls() == set()
        waiter = host.waiter(user="bob")
        ledger.execute("DROP TRIGGER t")
    finish(waiter)
    host.assert_nothing_is_left()


def reboot(host):
    host.kill_daemon()
    (host.root / "proc/sys/kernel/random/boot_id").write_text("another boot\n")


def test_f27_leases_of_an_earlier_boot_are_closed(host):
    old = host.acquire("-n", "all")
    reboot(host)
    host.start_daemon()
    host.assert_nothing_is_left()
    assert host.query("SELECT user, end_reason FROM leases") == [("alice", "reboot")]
    assert host.acquire("-n", "all", "--no-wait") != old


def test_after_a_reboot_an_entry_on_a_new_node_is_not_ours(host):
    host.acquire()
    reboot(host)
    os.utime(host.root / "dev/dri/card1", (time.time() + 1,) * 2)
    host.start_daemon()
    host.status()
    assert host.nodes_with_acls() == {"card1"}


def test_waiters_keep_their_order_however_they_come_back(host):
    holder = host.job("-n", "all")
    first, second = host.waiter("-n", "all", user="bob"), host.waiter("-n", "all")
    first.send_signal(signal.SIGSTOP)
    host.kill_daemon()
    finish(holder)
    host.start_daemon()
    assert "behind bob" in next(line for line in second.stderr if "2 of 2 GPUs free" in line)
    first.send_signal(signal.SIGCONT)
    finish(first)
    finish(second)
    assert host.query("SELECT user FROM leases ORDER BY id") == [("alice",), ("bob",), ("alice",)]


def test_a_waiter_that_died_with_the_daemon_holds_nobody_up(host):
    holder, waiter = host.job(), host.waiter("-n", "all")
    host.kill_daemon()
    waiter.kill()
    waiter.wait()
    host.start_daemon()
    host.gpuward("run", "--no-wait", "--", "true")
    finish(holder)
    host.assert_nothing_is_left()


def is_traced(pid):
    return "TracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("call", DAEMON_STEPS)
def test_the_daemon_killed_at_each_step(host, call):
    """Each client gets exactly one lease, confined, and nothing stays behind."""
    script = """set -e
        confined() { cat $GPUWARD_ROOT/dev/nvidia1 2>&1 | grep -q 'not permitted'; }
        export -f confined
        gpuward run --no-wait -- bash -c confined
        id=$(gpuward acquire --no-wait --time 1h)
        gpuward run --lease $id -- bash -c confined
        gpuward release $id
    """
    for count in itertools.count(1):
        host.gpus()
        tracer = subprocess.Popen([*strace_killing(call, count), "-p", str(host.daemon.pid)])
        until(lambda: is_traced(host.daemon.pid))
        client = host.popen("bash", "-c", script)
        until(lambda: client.poll() is not None or host.daemon.poll() is not None)
        survived = host.daemon.poll() is None
        host.restart_daemon()
        tracer.wait()
        finish(client)
        host.assert_nothing_is_left()
        assert host.query("SELECT end_reason FROM leases") == [("finished",), ("released",)] * count
        if survived:
            break
    assert count > 1


@pytest.mark.parametrize("call", ["clone", "sendto"])
def test_the_daemon_killed_at_each_step_of_a_share(make_host, call):
    """The job is under MPS, and the daemon and the compute mode go with it."""
    host = sharing_host(make_host, policy(set_compute_mode=True))
    for count in itertools.count(1):
        host.gpus()
        tracer = subprocess.Popen([*strace_killing(call, count), "-p", str(host.daemon.pid)])
        until(lambda: is_traced(host.daemon.pid))
        script = """set -e
            id=$(gpuward acquire --time 1h --shared)
            gpuward run --lease $id -- gpuward-sim-load --busy 1M | (head -1; gpuward release $id)
        """
        client = host.popen("sh", "-c", script)
        until(lambda: client.poll() is not None or host.daemon.poll() is not None)
        survived = host.daemon.poll() is None
        host.restart_daemon()
        tracer.wait()
        assert hear(client)["mps"]
        finish(client)
        assert_all_is_stopped(host)
        until(lambda: host.gpus()[0]["compute-mode"] == "Default")
        if survived:
            break
    assert count > 1 and "in a fault" not in mps_log(host)


@pytest.mark.parametrize("call", CLIENT_STEPS)
@pytest.mark.parametrize("ask", ["run -- true", "acquire --time 1h"])
def test_f26_a_waiter_killed_at_each_step(host, ask, call):
    for count in itertools.count(1):
        holder = host.job("-n", "all", user="bob")
        command = [*strace_killing(call, count), "gpuward", *ask.split()]
        client = host.popen(*command, env=NO_LEAK_CHECK)
        until(lambda: client.poll() is not None or host.status()["waiting"])
        finish(holder)
        told = client.communicate()[0].strip()
        # A client that has printed the id may have got as far as keeping the lease.
        host.status()
        if told and host.query("SELECT 1 FROM open_leases WHERE NOT pid"):
            host.gpuward("release", told)
        host.assert_nothing_is_left()
        if client.returncode == 0:
            break
        assert client.returncode == -signal.SIGKILL
    assert count > 1 or (ask, call) == ("acquire --time 1h", "execve")


def test_150_jobs_while_the_daemon_is_killed_again_and_again(eight):
    script = """set -e
        gpus=$(echo $GPUWARD_GPUS | tr , ' ')
        test $(echo $gpus | wc -w) = $1
        test $(cat $GPUWARD_ROOT/dev/nvidia? 2>&1 | grep -c 'No such device') = $1
        mkdir $gpus  # fails if another job is on one of them
        sleep 0.03
        rmdir $gpus
    """
    chance = random.Random(2)
    counts = [str(chance.randint(1, 4)) for _ in range(150)]
    jobs, kills = [], 0
    while counts or any(job.poll() is None for job in jobs):
        for count in (counts.pop() for _ in range(min(10, len(counts)))):
            command = ["gpuward", "run", "-n", count, "--", "sh", "-c", script, "sh", count]
            user = chance.choice(["alice", "bob"])
            jobs.append(eight.popen(*command, user=user, stdin=None, stdout=None))
        # The pause is the moment of the next kill. It grows, so that a slow machine finishes too.
        time.sleep(chance.uniform(0, 0.15 + kills / 200))
        eight.kill_daemon()
        eight.start_daemon(wait=False)
        kills += 1
    for job in jobs:
        finish(job)
    print(kills, "kills")
    eight.assert_nothing_is_left()
    assert eight.query("SELECT end_reason, count(*) FROM leases GROUP BY 1") == [("finished", 150)]
